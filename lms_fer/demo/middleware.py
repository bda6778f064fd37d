"""Gives each browser tab its own role, and keeps the simulation current for the pages opened."""

import re
from collections.abc import Callable
from typing import Any

from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.urls import set_script_prefix
from django.utils.deprecation import MiddlewareMixin

from lms_fer.courses.models import Person
from lms_fer.demo.services import history, live_class
from lms_fer.demo.services.accounts import DEMO_USERS
from lms_fer.middleware import Handler

UNLOCKED_SESSION_KEY = "demo_unlocked"
ROLE_PREFIX_PATTERN = re.compile(rf"/as/({'|'.join(DEMO_USERS)})/")


def demo_role_middleware(get_response: Handler) -> Handler:
    """Select the demo user from the /as/USERNAME/ URL prefix."""

    def middleware(request: HttpRequest) -> HttpResponse:
        is_unlocked = request.session.session_key and request.session.get(UNLOCKED_SESSION_KEY)
        match = ROLE_PREFIX_PATTERN.match(request.path_info)
        if match:
            request.path_info = request.path_info[match.end() - 1 :]
            if is_unlocked:
                request.user = Person.objects.get(username=match[1])
                set_script_prefix(match[0])
        response = get_response(request)
        # A sign-in from an LMS flushes the session, which would take every other tab's role.
        if is_unlocked and auth.SESSION_KEY in request.session:
            request.session.setdefault(UNLOCKED_SESSION_KEY, True)
        return response

    return middleware


class SimulationMiddleware(MiddlewareMixin):
    """Brings the simulated data up to date before a view that shows it."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., HttpResponse], *arguments: Any
    ) -> None:
        if view.__module__.startswith("lms_fer.reports."):
            history.refresh_history()
        if request.resolver_match and request.resolver_match.url_name == "live":
            live_class.advance_live_class()
