"""The server side of a site that embeds capture."""

import base64
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt

from tests.support.lesson_media import create_video

# The context id of FakeLMS's launches.
COURSE_ID = "course-v1:X+1"


class EmbeddingSite:
    def __init__(self, url, secret):
        self.url = url
        self.secret = secret

    def sign_token(self, secret=None, **claim_overrides):
        """Return a learner's token. A claim whose override is None is omitted."""
        claims = {
            "iss": self.url,
            "aud": "lms-fer",
            "exp": time.time() + 300,
            "sub": "u1",
            "course": COURSE_ID,
            "activity": 4,
        } | claim_overrides
        return jwt.encode(
            {name: value for name, value in claims.items() if value is not None},
            jwt.Key.load(secret or self.secret, "HS256"),
        )

    def post_token(self, client, origin=None, **options):
        form = {"token": self.sign_token(**options)}
        return client.post("/embed/enter/", form, headers={"Origin": origin or self.url})

    def post_window_token(self, client, browser_id="", **options):
        form = {"token": self.sign_token(**options), "origin": self.url, "browser": browser_id}
        return client.post("/embed/enter/", form, headers={"Origin": "http://testserver"})

    def post_event(self, client, event, aud="lms-fer-events", **options):
        token = self.sign_token(event=event, aud=aud, **options)
        return client.post("/embed/events/", {"token": token})


class EmbeddingServer(EmbeddingSite):
    """Serves pages that load embed.js from `tool_url`. A page's query string is its claims."""

    def __init__(self, tool_url):
        self.tool_url = tool_url
        self.subject = "u1"
        self.token_status = 200
        self.page_headers = {}
        self.video_url = "data:video/webm;base64," + base64.b64encode(create_video(600)).decode()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = site.build_response(urlsplit(self.path))
                self.send_response(status)
                for name, value in {"Content-Type": "text/html", **site.page_headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        super().__init__(f"http://localhost:{self.server.server_port}", secret=None)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def build_response(self, url):
        claims = {"sub": self.subject, "activity": None, **dict(parse_qsl(url.query))}
        if url.path == "/token":
            return self.token_status, claims.get("body") or self.sign_token(**claims)
        if url.path == "/report":
            token = self.sign_token(**claims, role="instructor")
            return 200, (
                f'<form method="post" action="{self.tool_url}/embed/enter/">'
                f'<button name="token" value="{token}">Report</button></form>'
            )
        if url.path != "/page":
            return 200, "A page without the script"
        return 200, (
            f'<video src="{self.video_url}" width="300" autoplay loop muted></video>'
            f'<video src="{self.video_url}" id="lesson" muted></video>'
            '<a href="/login/logout.php">Log out</a>'
            f'<script src="{self.tool_url}/static/embed.js" data-token-url="/token?{url.query}">'
            "</script>"
        )

    def close(self):
        self.server.shutdown()
        self.server.server_close()
