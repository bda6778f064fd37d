"""The error format, validation and request body limits of all API endpoints."""

import io
import logging
import math
from collections.abc import Mapping
from functools import cache
from typing import IO, Any

from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from rest_framework import exceptions, negotiation, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from lms_fer.exceptions import LengthRequiredError, NotFoundError, RequestError
from lms_fer_ml.images import ImageError, validate_byte_count

MAX_JSON_BYTES = 64 * 1024
IMAGE_ERROR_STATUSES = {"image_too_large": 413, "too_many_pixels": 413, "not_an_image": 415}

logger = logging.getLogger(__name__)


class ErrorSerializer(serializers.Serializer):
    code = serializers.CharField()
    detail = serializers.CharField()


ERROR_RESPONSES: dict[Any, Any] = {"4XX": ErrorSerializer, "503": ErrorSerializer}


class SizeLimitedJSONParser(parsers.JSONParser):
    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        body = stream.read(MAX_JSON_BYTES + 1)
        if len(body) > MAX_JSON_BYTES:
            detail = f"The JSON body is over the limit of {MAX_JSON_BYTES // 1024} KB."
            raise RequestError(413, "body_too_large", detail)
        try:
            return super().parse(io.BytesIO(body), media_type, parser_context)
        except RecursionError:
            raise exceptions.ParseError("The JSON is nested too deeply.") from None


def validate_data(serializer_class: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    """Return `data` validated by `serializer_class`, or raise ValidationError."""
    return get_cached_serializer(serializer_class).run_validation(data)


@cache
def get_cached_serializer(serializer_class: type[serializers.Serializer]) -> serializers.Serializer:
    # Instantiating a serializer copies all its fields, which costs more than validation.
    return serializer_class()


def format_errors(detail: Any) -> str:
    """Flatten the validation errors in `detail` to text, each prefixed with its field name."""
    if isinstance(detail, dict):
        return " ".join(f"{field}: {format_errors(errors)}" for field, errors in detail.items())
    return " ".join(map(format_errors, detail)) if isinstance(detail, list) else str(detail)


def to_request_error(error: Exception) -> RequestError | None:
    """Convert `error` to a RequestError, or return None if its type is unhandled."""
    match error:
        case RequestError():
            return error
        case ImageError():
            return RequestError(IMAGE_ERROR_STATUSES.get(error.code, 400), error.code, str(error))
        case RequestDataTooBig():
            return RequestError(413, "body_too_large", "The body is over this route's size limit.")
        case Http404():
            return NotFoundError()
        case PermissionDenied():
            return RequestError(403, "permission_denied", str(error))
        case exceptions.APIException():
            return RequestError(error.status_code, error.default_code, format_errors(error.detail))
        case OperationalError() | InterfaceError():
            logger.error("The database is unavailable: %s", error)
            return RequestError(503, "unavailable", "The database is unavailable.", retry_after=5)
    return None


def handle_api_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    request_error = to_request_error(error)
    if request_error is None:
        return None
    headers = {
        "Retry-After": request_error.retry_after or math.ceil(getattr(error, "wait", None) or 0),
        "WWW-Authenticate": getattr(error, "auth_header", None),
    }
    return Response(
        {"code": request_error.code, "detail": request_error.detail},
        request_error.status,
        headers={name: str(value) for name, value in headers.items() if value},
    )


def build_error_response(error: RequestError) -> JsonResponse:
    headers = {"Retry-After": str(error.retry_after)} if error.retry_after else {}
    content = {"code": error.code, "detail": error.detail}
    return JsonResponse(content, status=error.status, headers=headers)


def is_api_request(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api_request(request):
        return build_error_response(NotFoundError())
    return defaults.page_not_found(request, exception)


class FirstRendererNegotiation(negotiation.DefaultContentNegotiation):
    """Ignores the Accept header, so that report.csv does not return HTTP 406 for text/csv."""

    def select_renderer(
        self, request: Any, renderers: Any, format_suffix: str | None = None
    ) -> Any:
        return renderers[0], renderers[0].media_type


class UnreadBodyParser(parsers.BaseParser):
    """A parser that leaves the request body unread.

    The CSRF check parses every body, but an image must not be read before validation passes.
    """

    media_type = "*/*"

    def parse(self, *args: Any, **kwargs: Any) -> dict:
        return {}


def read_image_body(request: Request) -> bytes:
    """Return the request body, after checking Content-Length against MAX_IMAGE_BYTES."""
    if "Transfer-Encoding" in request.headers:
        raise LengthRequiredError
    validate_byte_count(int(request.headers.get("Content-Length") or 0))
    return request.read()
