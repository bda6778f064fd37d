from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from lms_fer.capture.services import expression_deletion
from lms_fer.exceptions import RequestError

# The modules whose views read observations or rollups.
RESULT_VIEW_MODULES = (
    "lms_fer.reports.",
    "lms_fer.privacy.",
    "lms_fer.lms.api.",
    "lms_fer.console.views.monitoring",
)


class ExpressionDeletionMiddleware(MiddlewareMixin):
    """Answers 503 instead of showing results that may contain expressions awaiting deletion."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., HttpResponse], *arguments: Any
    ) -> HttpResponse | None:
        if request.method != "GET" or not view.__module__.startswith(RESULT_VIEW_MODULES):
            return None
        try:
            expression_deletion.require_no_pending_deletion()
        except RequestError as error:
            response = (
                JsonResponse({"code": error.code, "detail": error.detail}, status=error.status)
                if request.path_info.startswith("/api/")
                else render(request, "403.html", {"exception": error}, status=error.status)
            )
            response["Retry-After"] = str(error.retry_after)
            return response
        return None
