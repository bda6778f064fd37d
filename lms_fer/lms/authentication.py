"""Error handling, session login and login tickets for the LTI and embed views."""

import secrets
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any, cast

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt

from lms_fer.courses.models import Person
from lms_fer.exceptions import RequestError
from lms_fer.lms.models import SignInLink
from lms_fer.lms.services import sign_ins
from lms_fer.lms.services.signed_tokens import OneTimeSigner
from lms_fer.shortcuts import get_public_url
from lms_fer_ml.errors import InputError

LOGIN_TICKET = OneTimeSigner("link to a new window", timedelta(minutes=10))
SIGN_IN_IDLE_TIMEOUT = timedelta(minutes=15)
MAX_SIGN_IN_AGE = timedelta(hours=12)
# The session key for the Unix time of the latest launch. A password sign-in does not have it.
LAUNCHED_AT_KEY = "launched_at"
# The session key that marks a partitioned cookie, which a response to fetch() must keep so.
IS_FRAMED_KEY = "is_framed"
BROWSER_COOKIE_NAME = "lms_fer_browser"
# The `request.META` key for the value that the middleware stores in BROWSER_COOKIE_NAME.
BROWSER_ID_META_KEY = "lms_fer.browser_id"

type View = Callable[..., HttpResponse]


def cross_site_view(view: View) -> View:
    """Exempt `view` from login and CSRF checks, and render RequestError and InputError as HTML.

    `view` must verify a signature or the Origin header.
    """

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, **kwargs)
        except (RequestError, InputError) as error:
            return render(
                request, "lms/error.html", {"error": error}, status=getattr(error, "status", 400)
            )

    return login_not_required(csrf_exempt(wrapper))


def get_browser_id(request: HttpRequest) -> str:
    """Return the id of the request's cookie jar, and renew its cookie in the response."""
    browser_id = request.COOKIES.get(BROWSER_COOKIE_NAME) or secrets.token_hex(16)
    return request.META.setdefault(BROWSER_ID_META_KEY, browser_id)


def sign_in(request: HttpRequest, person: Person, link_keys: Iterable[str] = ()) -> None:
    """Start a short login session for `person`, and revoke other people's in this browser.

    The session is stored with `link_keys` and the key of the request's cookie jar.
    """
    keys = [*link_keys, *sign_ins.build_browser_keys(get_browser_id(request))]
    # A repeated auth.login() would rotate the CSRF token that an open capture window uses.
    if request.user != person:
        # The previous session's keys can name other cookie jars, and flush() deletes them.
        sign_ins.revoke_other_sign_ins(person, sign_ins.get_link_keys(request.session.session_key))
        request.session.flush()
        auth.login(request, person, settings.PASSWORD_BACKEND)
    sign_ins.revoke_other_sign_ins(person, keys)
    request.session[LAUNCHED_AT_KEY] = timezone.now().timestamp()
    request.session[IS_FRAMED_KEY] = is_framed(request)
    renew_sign_in(request)
    request.session.save()
    sign_ins.link_session(cast(str, request.session.session_key), person, keys)


def renew_sign_in(request: HttpRequest) -> None:
    """Expire the session after SIGN_IN_IDLE_TIMEOUT, or MAX_SIGN_IN_AGE after its launch."""
    launched_at = datetime.fromtimestamp(request.session[LAUNCHED_AT_KEY], UTC)
    request.session.set_expiry(
        min(timezone.now() + SIGN_IN_IDLE_TIMEOUT, launched_at + MAX_SIGN_IN_AGE)
    )


@receiver(auth.user_logged_out)
def revoke_browser_sign_ins(request: HttpRequest, **kwargs: Any) -> None:
    """Extend a sign-out to the same browser's sessions in other cookie jars."""
    other_links = SignInLink.objects.exclude(session=request.session.session_key)
    keys = sign_ins.get_link_keys(request.session.session_key)
    sign_ins.revoke_sign_ins(
        other_links.filter(key__in=keys, key__startswith=sign_ins.BROWSER_PREFIX)
    )


def create_login_ticket(
    request: HttpRequest, person: Person, page: str, link_keys: Iterable[str] = ()
) -> str:
    """Return a ticket that signs `person` in at `page`, linked to the request's cookie jar."""
    keys = [*link_keys, *sign_ins.build_browser_keys(get_browser_id(request))]
    return LOGIN_TICKET.create_token(person=person.pk, page=page, keys=keys)


def is_framed(request: HttpRequest) -> bool:
    return request.headers.get("Sec-Fetch-Dest") == "iframe"


def is_same_origin(request: HttpRequest) -> bool:
    return request.headers.get("Origin") == get_public_url(request)
