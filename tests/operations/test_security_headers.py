import pytest
from django.http import HttpResponse

from lms_fer.lms.middleware import allow_framing
from lms_fer.lms.models import Platform

ORIGIN = "https://lms.example"
DEFAULT_POLICY = {
    "default-src": "'self'",
    "base-uri": "'none'",
    "object-src": "'none'",
    "form-action": "'self'",
    "frame-ancestors": "'none'",
}
FRAMED_POLICY = DEFAULT_POLICY | {"form-action": f"'self' {ORIGIN}", "frame-ancestors": ORIGIN}


def parse_policy(response):
    return dict(
        directive.split(" ", 1) for directive in response["Content-Security-Policy"].split("; ")
    )


@pytest.fixture
def platform(db):
    return Platform.objects.create(issuer=ORIGIN, origins=[ORIGIN])


def test_page_has_default_policy_when_no_platform_is_registered(client, db):
    assert parse_policy(client.get("/account/login/")) == DEFAULT_POLICY


@pytest.mark.parametrize(
    ("path", "expected_policy"),
    [
        ("/account/login/", FRAMED_POLICY),
        ("/embed/window/", FRAMED_POLICY),
        ("/missing/", FRAMED_POLICY),
        ("/console/", DEFAULT_POLICY),
        ("/account/password_reset/", DEFAULT_POLICY),
        ("/account/reset/done/", DEFAULT_POLICY),
        ("/healthz", DEFAULT_POLICY),
    ],
)
def test_registered_platform_may_frame_only_ordinary_pages(client, platform, path, expected_policy):
    assert parse_policy(client.get(path)) == expected_policy


def test_debug_404_page_has_no_policy(client, platform, settings):
    settings.DEBUG = True
    assert "Content-Security-Policy" not in client.get("/missing/")


def test_allow_framing_with_no_origins_forbids_framing():
    response = HttpResponse()
    allow_framing(response, [])
    assert parse_policy(response) == DEFAULT_POLICY


def test_cookie_set_in_frame_is_partitioned(client, db):
    response = client.get("/account/login/", headers={"Sec-Fetch-Dest": "iframe"})
    cookie_attributes = response.cookies["lms_fer_csrf"].OutputString().split("; ")
    assert {"SameSite=None", "Secure", "Partitioned"} <= set(cookie_attributes)


def test_cookie_set_outside_frame_over_http_is_same_site(client, db):
    cookie_attributes = (
        client.get("/account/login/").cookies["lms_fer_csrf"].OutputString().split("; ")
    )
    assert "SameSite=Lax" in cookie_attributes
    assert not {"Secure", "Partitioned"} & set(cookie_attributes)


def test_response_does_not_delete_stale_session_cookie(db, client):
    client.cookies["lms_fer_session"] = "a" * 32
    assert "lms_fer_session" not in client.get("/api/v1/client/").cookies
