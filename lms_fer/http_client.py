"""The HTTP client for outbound requests, with an origin allowlist and time and size limits."""

import time
from collections.abc import Iterable
from typing import Any

import requests
import urllib3

from lms_fer.origins import parse_origin
from lms_fer_ml.errors import InputError

TIMEOUT_SECONDS = 10
MAX_RESPONSE_BYTES = 8 * 1024 * 1024
MAX_ERROR_BODY_LENGTH = 500


class InvalidResponseError(requests.RequestException):
    pass


def require_allowed_origin(url: str, allowed_origins: Iterable[str]) -> None:
    origin = parse_origin(url)
    if origin not in allowed_origins:
        raise InputError(f"{origin} is not among the origins that an admin entered for this LMS.")


class AllowlistSession(requests.Session):
    """A session that sends requests only to `allowed_origins`, and rejects redirects."""

    def __init__(self, allowed_origins: Iterable[str]) -> None:
        super().__init__()
        self.allowed_origins = set(allowed_origins)
        self.headers["User-Agent"] = "lms-fer"

    def resolve_redirects(self, *args: Any, **kwargs: Any) -> Any:
        return iter(())

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        require_allowed_origin(request.url or "", self.allowed_origins)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        options.update(timeout=TIMEOUT_SECONDS, stream=True)
        with super().send(request, **options) as response:
            if response.is_redirect:
                location = response.headers["Location"][:200]
                raise InvalidResponseError(f"The response redirects to {location}.")
            response._content = read_response_body(response, deadline)
        return response


def read_response_body(response: requests.Response, deadline: float) -> bytes:
    """Return the body of `response`.

    Raise InvalidResponseError if the body is incomplete, exceeds MAX_RESPONSE_BYTES, or is
    received after `deadline`, a time.monotonic() value.
    """
    body = bytearray()
    try:
        # read1 returns the available bytes, so `deadline` is checked after every socket read.
        while chunk := response.raw.read1(65536, decode_content=True):
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                raise InvalidResponseError(
                    f"The response exceeds the limit of {MAX_RESPONSE_BYTES // 2**20} MB "
                    f"or {TIMEOUT_SECONDS} s."
                )
    except urllib3.exceptions.HTTPError as error:
        raise InvalidResponseError(f"The response body is incomplete: {error}") from error
    return bytes(body)


def format_request_error(error: Exception) -> str:
    """Format the request exception `error` as a message for the admin console."""
    if isinstance(error, requests.Timeout):
        return f"The request timed out after {TIMEOUT_SECONDS} s."
    if isinstance(error, requests.exceptions.SSLError):
        return "The server's TLS certificate could not be verified."
    if isinstance(error, requests.ConnectionError):
        return "The server is unreachable."
    response = getattr(error, "response", None)
    if response is not None and not response.ok:
        return f"The server returned HTTP {response.status_code} {response.reason}."
    return str(error)[:300]


def format_error_with_body(error: Exception) -> str:
    """Return `format_request_error(error)` and the start of the response body. For admins only."""
    response = getattr(error, "response", None)
    message = format_request_error(error)
    if response is not None and not response.ok:
        body = response.content[: 4 * MAX_ERROR_BODY_LENGTH].decode(errors="replace")
        message += " " + " ".join(body.split())[:MAX_ERROR_BODY_LENGTH]
    return "".join(filter(str.isprintable, message)).strip()
