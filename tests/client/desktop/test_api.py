import pytest

from lms_fer_client.api import MAX_RETRY_AFTER_SECONDS, ApiClient
from lms_fer_client.errors import CaptureError
from tests.client.desktop.shared_cases import parametrize_cases


@parametrize_cases("errors")
def test_error_response_maps_to_error_code(mock_server, desktop_api_client, case):
    mock_server.responses = [case["response"]]
    with pytest.raises(CaptureError) as exc_info:
        desktop_api_client.request_json("POST", "sessions/")
    assert exc_info.value.code == case["error"]
    assert exc_info.value.retry_after == case.get("retry_after_seconds", 0)


def test_failed_download_caps_retry_after(mock_server, desktop_api_client):
    # The Retry-After value exceeds the 4,300-digit limit of int().
    mock_server.responses = [{"status": 503, "headers": {"Retry-After": "9" * 5000}}]
    with pytest.raises(CaptureError) as exc_info:
        desktop_api_client.download_file("graphs/1/locate.onnx")
    assert exc_info.value.retry_after == MAX_RETRY_AFTER_SECONDS


@pytest.mark.parametrize(
    ("url", "error_code"), [("http://school.test", "insecure"), ("https://[", "invalid_server")]
)
def test_constructor_rejects_invalid_url(url, error_code):
    with pytest.raises(CaptureError) as exc_info:
        ApiClient(url)
    assert exc_info.value.code == error_code
