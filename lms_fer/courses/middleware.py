"""Middleware that wraps the session: duplicate form submissions, and the cookie's lifetime."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render

from lms_fer.courses.services import submissions
from lms_fer.middleware import Handler

FORM_CONTENT_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
WRITE_STATEMENTS = ("INSERT", "UPDATE", "DELETE")
# The session key for the digest of the OpenID client that signed the user in.
OIDC_CLIENT_KEY = "oidc_client"


def oidc_cookie_middleware(get_response: Handler) -> Handler:
    """Make a campus sign-in's cookie end with the browser. Its stored expiry still applies."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        cookie = response.cookies.get(settings.SESSION_COOKIE_NAME)
        if cookie and OIDC_CLIENT_KEY in request.session:
            cookie["max-age"] = cookie["expires"] = ""
        return response

    return middleware


class WriteDetector:
    """A database execute wrapper that notes whether any statement modified data."""

    has_written = False

    def __call__(self, execute: Callable[..., Any], sql: str, *args: Any) -> Any:
        self.has_written |= str(sql).startswith(WRITE_STATEMENTS)
        return execute(sql, *args)


def compute_fingerprint(request: HttpRequest) -> str:
    """Return a string that is equal only for the same values, sent from the same page load.

    Django masks the CSRF token differently in each rendered page, so it serves as the form's nonce.
    """
    file_digests = []
    for name, uploaded_files in request.FILES.lists():
        for uploaded_file in uploaded_files:
            file_hash = hashlib.sha256()
            for chunk in uploaded_file.chunks():
                file_hash.update(chunk)
            uploaded_file.seek(0)
            file_digests.append((name, file_hash.hexdigest()))
    cookie_names = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    cookies = [request.COOKIES.get(name) for name in cookie_names]
    return json.dumps([request.get_full_path(), cookies, list(request.POST.lists()), file_digests])


class DuplicateSubmissionMiddleware:
    """Answers a double click or a reload with the first response, without calling the view.

    It must precede SessionMiddleware, so that a replayed response has the first one's cookies.
    """

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        request.submission = None
        if request.method != "POST" or request.content_type not in FORM_CONTENT_TYPES:
            return self.get_response(request)
        request.write_detector = WriteDetector()
        with connection.execute_wrapper(request.write_detector):
            response = self.get_response(request)
        if request.submission:
            # A preview, a download or a rejected form changed nothing, and may run again.
            is_accepted = response.status_code < 400 and not response.streaming
            if is_accepted and request.write_detector.has_written:
                request.submission.save_response(response)
                submissions.delete_expired_submissions()
            else:
                request.submission.release()
        return response

    def process_view(self, request: Any, view: Any, *args: Any) -> HttpResponse | None:
        if (
            not hasattr(request, "write_detector")
            or getattr(view, "csrf_exempt", False)
            or request.headers.get("Sec-Fetch-Mode", "navigate") != "navigate"
            or len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH
        ):
            return None
        submission = submissions.Submission(compute_fingerprint(request))
        if not submission.claim():
            return submission.load_response() or render(request, "already_sent.html", status=409)
        request.submission = submission
        request.write_detector.has_written = False
        return None
