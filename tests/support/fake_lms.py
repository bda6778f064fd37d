"""A fake LMS on loopback. Open edX's LTI library signs launches and validates the tool's JWTs.

`FakeLMS.profile` selects the LMS whose roles, ids and headers are sent.
"""

import json
import threading
from email.message import Message
from functools import cache
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from django.test import override_settings
from lti_consumer.lti_1p3.consumer import LtiAdvantageConsumer, LtiConsumer1p3
from lti_consumer.lti_1p3.key_handlers import PlatformKeyHandler
from pylti1p3.dynamic_registration import generate_key_pair

from tests.support.lms_profiles import OPEN_EDX

CLAIM_PREFIX = "https://purl.imsglobal.org/spec/lti/claim/"
CLIENT_ID = "client-1"
DEPLOYMENT_ID = "1"
ROSTER_PAGE_SIZE = 2


class RecordedRequest(NamedTuple):
    path: str
    query: dict
    headers: Message
    body: str


@cache
def get_key_pair(name):
    """Return the private and public key for `name`, generated on first use."""
    return generate_key_pair(2048)


def get_private_key(name):
    return get_key_pair(name)[0]


@cache
def get_key_handler(name):
    """Cached, because loading an RSA key validates it, which takes longer than a launch."""
    return PlatformKeyHandler(get_private_key(name), name)


class RequestHandler(BaseHTTPRequestHandler):
    def send_lms_response(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request = RecordedRequest(url.path, dict(parse_qsl(url.query)), self.headers, body)
        self.server.lms.requests.append(request)
        status, headers, content = self.server.lms.build_response(request)
        is_html = isinstance(content, str)
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_html else "application/json")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((content if is_html else json.dumps(content)).encode())

    do_GET = do_POST = do_PUT = send_lms_response

    def log_message(self, *args):
        pass


class FakeLMS:
    def __init__(self, tool_url="http://testserver"):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler)
        self.server.lms = self
        # Browsers treat localhost as cross-site to the tool, which is on 127.0.0.1.
        self.url = f"http://localhost:{self.server.server_port}"
        self.tool_url = tool_url
        self.tool_public_key = None
        self.key_id = "first"
        self.profile = OPEN_EDX
        # What the tool's Deep Linking response stored in the link.
        self.link_title = "Cells"
        self.custom_parameters = {"lms_fer_title": "Cells"}
        self.members = []
        self.requests = []
        self.response_overrides = {}  # path -> (status, headers, content)
        self.page_headers = {}
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    @property
    def add_platform_arguments(self):
        """The `lms-fer` arguments that register this LMS."""
        return [
            *("lti", "add-platform"),
            *("--issuer", self.url),
            *("--client-id", CLIENT_ID),
            *("--deployment-id", DEPLOYMENT_ID),
            *("--auth-url", f"{self.url}/auth"),
            *("--token-url", f"{self.url}/token"),
            *("--jwks-url", f"{self.url}/jwks"),
        ]

    def create_consumer(self):
        launch_url = f"{self.tool_url}/lti/launch/"
        key_options = (
            {"tool_key": self.tool_public_key}
            if self.tool_public_key
            else {"tool_keyset_url": f"{self.tool_url}/lti/jwks/"}
        )
        consumer = LtiAdvantageConsumer(
            self.url,
            f"{self.tool_url}/lti/login/",
            launch_url,
            CLIENT_ID,
            DEPLOYMENT_ID,
            None,
            self.key_id,
            [launch_url],
            **key_options,
        )
        consumer.key_handler = get_key_handler(self.key_id)
        consumer.enable_deep_linking(launch_url, f"{self.url}/deep-linking")
        consumer.enable_nrps(f"{self.url}/roster")
        return consumer

    def build_login_url(self, user="u1", hint="student"):
        """Return the OIDC login initiation URL for `user`.

        `hint` is a role of `self.profile`, or "choose" for a Deep Linking request.
        """
        query = {
            "iss": self.url,
            "client_id": CLIENT_ID,
            "login_hint": user,
            "lti_message_hint": hint,
        }
        return f"{self.tool_url}/lti/login/?{urlencode(query)}"

    def build_launch_form(self, auth_request):
        """Return the `state` and `id_token` form fields for the OIDC request `auth_request`."""
        user_id = auth_request["login_hint"]
        is_deep_linking = auth_request["lti_message_hint"] == "choose"
        role = "instructor" if is_deep_linking else auth_request["lti_message_hint"]
        consumer = self.create_consumer()
        consumer.set_user_data(user_id, "student", f"Name of {user_id}")
        consumer.set_extra_claim({CLAIM_PREFIX + "roles": self.profile.launch_roles[role]})
        consumer.set_context_claim(self.profile.context_id, context_title="Biology")
        link_title = self.link_title if self.profile.has_link_title else None
        consumer.set_resource_link_claim("block-1", title=link_title)
        consumer.set_custom_parameters(self.custom_parameters)
        if is_deep_linking:
            consumer.set_extra_claim({CLAIM_PREFIX + "message_type": "LtiDeepLinkingRequest"})
            consumer.set_extra_claim(
                consumer.dl.get_lti_deep_linking_launch_claim(extra_data="opaque")
            )
        with override_settings(PLATFORM_NAME="Open edX"):
            return LtiConsumer1p3.generate_launch_request(consumer, auth_request)

    def modify_token(self, token, claim_overrides, key_name=None, key_id=None):
        """Re-sign `token` with `claim_overrides`. A value of None removes the claim."""
        claims = jwt.decode(token, options={"verify_signature": False}) | claim_overrides
        claims = {name: value for name, value in claims.items() if value is not None}
        private_key = jwt.Key.load(get_private_key(key_name or self.key_id), "RS256")
        return jwt.encode(claims, private_key, "RS256", {"kid": key_id or self.key_id})

    def build_response(self, request):
        """Return (status, headers, content) for `request`. Content is HTML if a str, else JSON."""
        if request.path in self.response_overrides:
            return self.response_overrides[request.path]
        form = dict(parse_qsl(request.body))
        match request.path:
            case "/jwks":
                return 200, {}, self.create_consumer().get_public_keyset()
            case "/token":
                return 200, {}, self.create_consumer().access_token(form)
            case "/roster":
                return self.build_roster_response(request)
            case "/course":
                login_url = escape(self.build_login_url(**request.query))
                iframe_attributes = f'allow="camera {self.tool_url}" width=900 height=900'
                return 200, self.page_headers, f'<iframe {iframe_attributes} src="{login_url}">'
            case "/auth":
                return 200, {}, self.render_launch_page(request.query)
            case "/deep-linking":
                content_items = self.create_consumer().check_and_decode_deep_linking_token(
                    form["JWT"]
                )
                return 200, {}, content_items
        return 200, {}, "<h1>Another page</h1>"

    def build_roster_response(self, request):
        assert self.create_consumer().check_token(request.headers["Authorization"].split()[1])
        page_start = int(request.query.get("offset", 0))
        page_end = page_start + ROSTER_PAGE_SIZE
        headers = {}
        if page_end < len(self.members):
            headers["Link"] = self.profile.build_link_header(
                f"{self.url}/roster?offset={page_start}", f"{self.url}/roster?offset={page_end}"
            )
        page = {
            "id": f"{self.url}/roster",
            "context": {"id": self.profile.context_id},
            "members": self.members[page_start:page_end],
        }
        return 200, headers, page

    def set_roster(self, **roles_by_user):
        """Set `members` to the users whose role the roster of `self.profile` lists."""
        self.members = [
            {
                "status": "Active",
                "user_id": user_id,
                "name": f"Name of {user_id}",
                "roles": self.profile.roster_roles[role],
            }
            for user_id, role in roles_by_user.items()
            if role in self.profile.roster_roles
        ]

    def render_launch_page(self, auth_request):
        input_elements = "".join(
            f'<input name="{name}" value="{value}">'
            for name, value in self.build_launch_form(auth_request).items()
        )
        form = f'<form method=post action="{auth_request["redirect_uri"]}">{input_elements}</form>'
        return form + "<script>document.forms[0].submit()</script>"

    def get_requests(self, path):
        return [request for request in self.requests if request.path == path]
