import zoneinfo
from datetime import timedelta

import pytest
from django.http import HttpResponse
from django.utils import timezone

from lms_fer import middleware


@pytest.fixture
def no_system_zone_data():
    def set_search_path(directories):
        zoneinfo.reset_tzpath(directories)
        zoneinfo.ZoneInfo.clear_cache()
        middleware.get_time_zone_names.cache_clear()

    set_search_path([])
    yield
    set_search_path(None)


@pytest.mark.parametrize(
    ("zone_name", "expected_offset"),
    [
        ("Asia/Saigon", timedelta(hours=7)),
        ("Asia/Calcutta", timedelta(hours=5, minutes=30)),
        ("Asia/Unknown", timedelta(0)),
    ],
)
def test_browser_zone_applies_without_system_zone_data(
    no_system_zone_data, rf, zone_name, expected_offset
):
    def view(request):
        return HttpResponse(str(timezone.localtime().utcoffset()))

    rf.cookies["lms_fer_zone"] = zone_name
    assert middleware.timezone_middleware(view)(rf.get("/")).text == str(expected_offset)
