"""The HTTP client for the server's API. Every failure is raised as a CaptureError."""

import contextlib
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import requests

from lms_fer_client.errors import CaptureError

REQUEST_TIMEOUT_SECONDS = 20
MAX_RETRY_AFTER_SECONDS = 3600
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# Maps the `code` of an API error response to a key of ERROR_MESSAGES.
API_ERROR_CODES = {
    "not_authenticated": "signed_out",
    "authentication_failed": "signed_out",
    # With a bearer token, "permission_denied" means that the user is not a learner in the course.
    # The browser client also receives it for a CSRF failure, and so maps it to "signed_out".
    "permission_denied": "not_found",
    "consent_required": "no_consent",
    "consent_ended": "no_consent",
    "session_ended": "superseded",
    "images_refused": "policy_changed",
    "outputs_refused": "policy_changed",
    "model_changed": "policy_changed",
    "site_not_ready": "site_not_ready",
    "archived": "archived",
    "not_found": "not_found",
    "too_old": "too_old",
    "notice_changed": "notice_changed",
    "pairing_ended": "pairing_ended",
}


class ApiClient:
    def __init__(self, url: str, token: str | None = None) -> None:
        url = url.strip().rstrip("/")
        self.url = url if "://" in url else f"https://{url}"
        self.token = token
        try:
            url_parts = urlsplit(self.url)
        except ValueError:
            raise CaptureError("invalid_server") from None
        is_loopback = url_parts.scheme == "http" and url_parts.hostname in LOOPBACK_HOSTS
        if not (url_parts.scheme == "https" or is_loopback):
            raise CaptureError("insecure")
        self.http_session = requests.Session()
        # Set as `auth`, because requests overrides an Authorization header from ~/.netrc.
        self.http_session.auth = self.add_authorization

    def add_authorization(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.token:
            request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def send_request(self, method: str, path: str, **options: Any) -> requests.Response:
        url = f"{self.url}/api/v1/{path}"
        try:
            return self.http_session.request(
                method, url, timeout=REQUEST_TIMEOUT_SECONDS, allow_redirects=False, **options
            )
        except requests.exceptions.SSLError:
            raise CaptureError("untrusted") from None
        except requests.RequestException, ValueError:
            raise CaptureError("unreachable") from None

    def request_json(self, method: str, path: str, **options: Any) -> Any:
        """Send a request to `/api/v1/{path}` and return the decoded body, or {} for a 204."""
        response = self.send_request(method, path, **options)
        status_code = response.status_code
        if status_code == 204:
            return {}
        if status_code == 413:
            raise CaptureError("rejected")
        body = None
        with contextlib.suppress(ValueError):
            body = response.json()
        # The API never redirects and always returns a JSON object or array, so any other response
        # is from a proxy or a captive portal.
        is_intercepted = response.is_redirect or not isinstance(body, dict | list)
        if is_intercepted or status_code >= 500 or status_code in (408, 429):
            raise CaptureError("unreachable", parse_retry_after(response.headers))
        if status_code >= 300:
            api_code = body.get("code") if isinstance(body, dict) else None
            raise CaptureError(API_ERROR_CODES.get(str(api_code), "rejected"))
        return body

    def download_file(self, path: str) -> bytes:
        response = self.send_request("GET", path)
        if response.status_code != 200 or "html" in response.headers.get("Content-Type", ""):
            raise CaptureError("unreachable", parse_retry_after(response.headers))
        return response.content


def parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return Retry-After from `headers` in seconds, up to MAX_RETRY_AFTER_SECONDS; 0 if invalid."""
    header_value = headers.get("Retry-After", "0")
    if header_value.isdecimal():
        return min(float(header_value), MAX_RETRY_AFTER_SECONDS)
    try:
        # An HTTP date is compared with the Date header, because the local clock may be wrong.
        delay = parsedate_to_datetime(header_value) - parsedate_to_datetime(headers.get("Date", ""))
    except TypeError, ValueError:
        return 0
    return min(max(0, delay.total_seconds()), MAX_RETRY_AFTER_SECONDS)
