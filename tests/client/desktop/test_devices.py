import pytest

from lms_fer_client import devices


@pytest.mark.parametrize(
    ("cameras", "is_readable", "error_code"),
    [({}, True, "no_camera"), ({0: "USB"}, False, "refused"), ({0: "USB"}, True, "busy")],
)
def test_open_failure_maps_to_error_code(monkeypatch, cameras, is_readable, error_code):
    monkeypatch.setattr(devices, "list_cameras", lambda: cameras)
    monkeypatch.setattr(devices.os, "access", lambda path, mode: is_readable)
    assert devices.diagnose_open_failure(0) == error_code
