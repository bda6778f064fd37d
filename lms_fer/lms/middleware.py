"""Middleware for launches: cross-site cookies, CSP frame-ancestors and sign-in renewal."""

from datetime import timedelta
from http.cookies import Morsel

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.csp import CSP, build_policy

from lms_fer.lms import authentication
from lms_fer.lms.models import Platform
from lms_fer.middleware import Handler

UNFRAMEABLE_PATH_PREFIXES = ("/console/", "/account/password", "/account/reset/")
# Limits renewal to one session write per interval.
RENEWAL_INTERVAL = timedelta(minutes=1)


def get_registered_origins() -> list[str]:
    origin_lists = Platform.objects.values_list("origins", flat=True)
    return sorted({origin for origins in origin_lists for origin in origins})


def make_cookie_cross_site(cookie: Morsel) -> None:
    # Browsers that block third-party cookies still accept a partitioned cookie.
    cookie["partitioned"] = True
    cookie["samesite"] = "None"
    cookie["secure"] = True


def allow_framing(response: HttpResponse, origins: list[str]) -> None:
    """Set the CSP header of `response`, with `origins` in frame-ancestors and form-action."""
    # Django omits a directive with no values, which would allow every origin.
    directives = {"frame-ancestors": origins or [CSP.NONE], "form-action": [CSP.SELF, *origins]}
    response[CSP.HEADER_ENFORCE.value] = build_policy(settings.SECURE_CSP | directives)


def is_frameable(request: HttpRequest, response: HttpResponse) -> bool:
    """Return True for an HTML `response` that has no CSP header.

    Return False for status 5xx, the debug 404 page, or a path in UNFRAMEABLE_PATH_PREFIXES.
    """
    is_debug_page = settings.DEBUG and response.status_code == 404
    return (
        response.get("Content-Type", "").startswith("text/html")
        and response.status_code < 500
        and not is_debug_page
        and CSP.HEADER_ENFORCE not in response
        and not request.path_info.startswith(UNFRAMEABLE_PATH_PREFIXES)
    )


def is_partitioned(request: HttpRequest) -> bool:
    """Return True if `request` has a session that was created in a frame."""
    session = getattr(request, "session", None)
    return bool(session and session.accessed and session.get(authentication.IS_FRAMED_KEY))


def set_launch_cookies(request: HttpRequest, response: HttpResponse) -> None:
    """Set the browser id cookie, and make a launch's session cookie end with the browser."""
    if browser_id := request.META.get(authentication.BROWSER_ID_META_KEY):
        name = authentication.BROWSER_COOKIE_NAME
        response.set_cookie(name, browser_id, authentication.MAX_SIGN_IN_AGE, httponly=True)
        # Sec-Fetch-Site is sent only to HTTPS and loopback origins, which accept Secure cookies.
        if "Sec-Fetch-Site" in request.headers:
            make_cookie_cross_site(response.cookies[name])
    session_cookie = response.cookies.get(settings.SESSION_COOKIE_NAME)
    if session_cookie and authentication.LAUNCHED_AT_KEY in request.session:
        session_cookie["max-age"] = session_cookie["expires"] = ""


def launch_sign_in_middleware(get_response: Handler) -> Handler:
    """Renew a launch's login session on use, unless the request has the parameter `passive`."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        session = request.session
        # `accessed` is False for bearer token requests, which then cost no session query.
        if session.accessed and authentication.LAUNCHED_AT_KEY in session:
            remaining_time = session.get_expiry_date() - timezone.now()
            is_due = remaining_time < authentication.SIGN_IN_IDLE_TIMEOUT - RENEWAL_INTERVAL
            if is_due and "passive" not in request.GET:
                authentication.renew_sign_in(request)
        return response

    return middleware


def lms_frame_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        set_launch_cookies(request, response)
        if request.is_secure() or authentication.is_framed(request) or is_partitioned(request):
            for cookie in response.cookies.values():
                make_cookie_cross_site(cookie)
        if is_frameable(request, response) and (origins := get_registered_origins()):
            allow_framing(response, origins)
        return response

    return middleware
