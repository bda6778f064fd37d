import io
import json
import re
import zipfile
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from lms_fer.courses.models import AuditEvent
from lms_fer.lms.models import Registration
from lms_fer.lms.services.lti import keys
from lms_fer.lms.services.lti.registrations import TOOL_CONFIGURATION_KEY
from lms_fer.origins import parse_origin
from lms_fer_ml.errors import InputError
from tests.support.fake_lms import FakeLMS
from tests.support.lti_cases import load_case


@pytest.fixture
def openid_configuration(unregistered_lms):
    url = unregistered_lms.url
    configuration = {
        "issuer": url,
        "authorization_endpoint": f"{url}/auth",
        "token_endpoint": f"{url}/token",
        "jwks_uri": f"{url}/jwks",
        "registration_endpoint": f"{url}/register",
        "https://purl.imsglobal.org/spec/lti-platform-configuration": {},
    }
    registration = {"client_id": "new-client", TOOL_CONFIGURATION_KEY: {"deployment_id": "7"}}
    unregistered_lms.response_overrides["/openid"] = (200, {}, configuration)
    unregistered_lms.response_overrides["/register"] = (200, {}, registration)
    return configuration


@pytest.fixture
def registration_url(unregistered_lms, openid_configuration, site_fixture):
    form = {"origins": f"{unregistered_lms.url}/my/"}
    response = site_fixture.admin.browser.post("/console/lms/", form)
    return re.search('id="link" readonly value="(.*?)"', response.text)[1]


def request_registration(registration_url, lms):
    query = {"openid_configuration": f"{lms.url}/openid", "registration_token": "lms-token"}
    return Client().get(registration_url, query)


def test_dynamic_registration_creates_registration(unregistered_lms, registration_url):
    response = request_registration(registration_url, unregistered_lms)
    assert f"frame-ancestors {unregistered_lms.url}" in response["Content-Security-Policy"]
    registration = Registration.objects.get()
    assert registration.client_id == "new-client"
    assert registration.deployment_ids == ["7"]
    (request,) = unregistered_lms.get_requests("/register")
    assert request.headers["Authorization"] == "Bearer lms-token"
    assert "lti-ags" not in json.loads(request.body)["scope"]


def test_dynamic_registration_stores_audience_and_is_audited(
    unregistered_lms, openid_configuration, registration_url, site_fixture
):
    audience = load_case("authorization-server")["openid_configuration"]["authorization_server"]
    openid_configuration["authorization_server"] = audience
    request_registration(registration_url, unregistered_lms)
    assert keys.build_pylti_registration(Registration.objects.get()).get_auth_audience() == audience
    assert AuditEvent.objects.get(change="lms_registered").actor == site_fixture.admin.person


def test_unregistered_origin_may_frame_explanation(unregistered_lms, registration_url, client):
    with closing(FakeLMS()) as other_lms:
        for response in (
            request_registration(registration_url, other_lms),
            client.get("/lti/register/truncated/"),
            client.get(other_lms.build_login_url()),
        ):
            assert response.status_code == 400
            assert "frame-ancestors *" in response["Content-Security-Policy"]
    query = {"openid_configuration": f"{unregistered_lms.url}/openid"}
    response = client.get(registration_url, query, headers={"Referer": "https://school.example/"})
    assert "Add https://school.example to this" in response.text
    assert "https://school.example" in response["Content-Security-Policy"]


def test_registration_link_is_single_use(unregistered_lms, registration_url):
    request_registration(registration_url, unregistered_lms)
    response = request_registration(registration_url, unregistered_lms)
    assert response.context["error"].code == "replayed"


def test_registration_rejects_configuration_url_outside_allowlist(registration_url):
    with closing(FakeLMS()) as other_lms:
        response = request_registration(registration_url, other_lms)
    assert f"{other_lms.url} is not among the origins" in response.text
    assert other_lms.requests == []
    assert not Registration.objects.exists()


@pytest.mark.parametrize("endpoint_name", ["registration_endpoint", "jwks_uri"])
def test_registration_rejects_endpoint_outside_allowlist(
    unregistered_lms, openid_configuration, registration_url, endpoint_name
):
    with closing(FakeLMS()) as other_lms:
        openid_configuration[endpoint_name] = f"{other_lms.url}/x"
        response = request_registration(registration_url, unregistered_lms)
    assert f"{other_lms.url} is not among the origins" in response.text
    assert other_lms.requests == []
    assert not Registration.objects.exists()


@pytest.mark.parametrize("invalid_configuration", ["<html>", [], {}])
def test_failed_registration_does_not_consume_link(
    unregistered_lms, openid_configuration, registration_url, invalid_configuration
):
    unregistered_lms.response_overrides["/openid"] = (200, {}, invalid_configuration)
    assert request_registration(registration_url, unregistered_lms).status_code == 424
    unregistered_lms.response_overrides["/openid"] = (200, {}, openid_configuration)
    assert request_registration(registration_url, unregistered_lms).status_code == 200


@pytest.mark.parametrize(
    "url",
    [
        "lms.example",
        "ftp://lms.example",
        "https://a@lms.example",
        "https://*.example",
        "https://a;b",
        "https://a\\b",
        "https://a:99999",
    ],
)
def test_parse_origin_rejects_invalid_url(url):
    with pytest.raises(InputError):
        parse_origin(url)


def test_parse_origin_normalizes_case_and_default_port():
    assert parse_origin("HTTPS://LMS.Example:443/moodle?x") == "https://lms.example"


def test_add_platform_command_names_invalid_argument(unregistered_lms):
    with pytest.raises(CommandError, match=r"jwks.url"):
        call_command(*unregistered_lms.add_platform_arguments[:-1], "keys.json")


def test_canvas_configuration_has_login_url_and_public_key(unregistered_lms, client):
    configuration = client.get("/lti/canvas.json").json()
    (key,) = client.get(configuration["public_jwk_url"]).json()["keys"]
    assert configuration["oidc_initiation_url"] == "http://testserver/lti/login/"
    assert set(key) == {"kty", "n", "e", "kid", "alg", "use"}


def test_moodle_plugin_archive_has_single_root_directory(tmp_path):
    call_command("moodle-plugin", "--output", tmp_path / "plugin.zip", stdout=io.StringIO())
    with zipfile.ZipFile(tmp_path / "plugin.zip") as archive:
        archive_paths = archive.namelist()
    assert {path.split("/")[0] for path in archive_paths} == {"lmsfer"}
    assert {"lmsfer/version.php", "lmsfer/classes/privacy/provider.php"} < set(archive_paths)
