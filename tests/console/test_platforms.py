import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from lms_fer.courses.models import AuditEvent, Course
from lms_fer.lms.models import Platform

ISSUER = "https://lms.example"
CONFIRMED = {"confirmed": "true"}


@pytest.fixture
def platform(db):
    return Platform.objects.create(issuer=ISSUER, origins=[ISSUER])


def test_add_site_creates_platform_without_trailing_slash(site_fixture):
    response = site_fixture.admin.browser.post("/console/lms/add-site/", {"issuer": f"{ISSUER}/"})
    assert response.url == f"/console/lms/{Platform.objects.get(issuer=ISSUER).pk}/"


def test_invalid_registration_shows_errors_only_on_its_form(site_fixture):
    context = site_fixture.admin.browser.post("/console/lms/register/", {"issuer": ISSUER}).context
    assert "client_id" in context["registration_form"].errors
    assert not context["site_form"].errors
    assert not Platform.objects.exists()


def test_origins_form_replaces_allowed_origins(site_fixture, platform):
    site_fixture.admin.browser.post(
        f"/console/lms/{platform.pk}/", {"origins": "https://a.example/my/"}
    )
    platform.refresh_from_db()
    assert platform.origins == ["https://a.example"]


def test_read_key_secret_is_displayed_once(site_fixture, platform):
    browser = site_fixture.admin.browser
    response = browser.post(f"/console/lms/{platform.pk}/keys/", {"name": "reports"})
    secret = re.search(r"lmsfer_read_[\w-]+", response.text)[0]
    assert secret not in browser.get(f"/console/lms/{platform.pk}/").text


def test_remove_button_deletes_endpoint(site_fixture, platform):
    browser = site_fixture.admin.browser
    form_data = {"kind": "webhook", "url": f"{ISSUER}/hook"}
    response = browser.post(f"/console/lms/{platform.pk}/endpoints/", form_data, follow=True)
    browser.post(re.search(r'action="([^"]*/stop-sending/\d+/)"', response.text)[1], CONFIRMED)
    assert not platform.endpoints.exists()


def test_replace_secret_button_rotates_embed_secret(site_fixture, platform):
    browser = site_fixture.admin.browser
    page_html = browser.get(f"/console/lms/{platform.pk}/").text
    browser.post(re.search(r'action="([^"]*/new-secret/)"', page_html)[1], CONFIRMED)
    assert Platform.objects.get().embed_secret != platform.embed_secret


def test_removing_client_asks_first(site_fixture, platform):
    registration = platform.registrations.create(client_id="c1", deployment_ids=["d7"])
    url = f"/console/lms/{platform.pk}/unregister/{registration.pk}/"
    assert "deployment IDs (d7)" in site_fixture.admin.browser.post(url).text
    assert platform.registrations.exists()
    site_fixture.admin.browser.post(url, CONFIRMED)
    assert not platform.registrations.exists()


def test_removing_lms_asks_then_closes_only_its_accounts(site_fixture, platform, session_id):
    learner = site_fixture.learner
    platform.people.create(subject="s", person=learner.person)
    platform.courses.create(external_id="7", course=site_fixture.course)
    url = f"/console/lms/{platform.pk}/remove/"
    assert "1 account will be suspended" in site_fixture.admin.browser.post(url).text
    assert learner.get("courses/").status_code == 200
    site_fixture.admin.browser.post(url, CONFIRMED)
    assert not Platform.objects.exists()
    assert learner.get("courses/").status_code == 401
    assert learner.person.sessions.get().ended_at
    assert site_fixture.other_learner.get("courses/").status_code == 200
    assert Course.objects.get(is_archived=True) == site_fixture.course
    assert AuditEvent.objects.get(change="lms_removed").parameters == {"subject": ISSUER}


def test_resubmitted_removal_repeats_its_redirect(site_fixture, platform):
    browser = Client(enforce_csrf_checks=True)
    browser.cookies = site_fixture.admin.browser.cookies
    page_html = browser.get(f"/console/lms/{platform.pk}/").text
    csrf_token = re.search('name="csrfmiddlewaretoken" value="(.*?)"', page_html)[1]
    form_data = CONFIRMED | {"csrfmiddlewaretoken": csrf_token}
    for _ in range(2):
        response = browser.post(f"/console/lms/{platform.pk}/remove/", form_data)
        assert response["Location"] == "/console/lms/"
    assert AuditEvent.objects.filter(change="lms_removed").count() == 1


def test_audit_log_names_added_site_and_created_key(site_fixture):
    browser = site_fixture.admin.browser
    platform_url = browser.post("/console/lms/add-site/", {"issuer": ISSUER}).url
    browser.post(f"{platform_url}keys/", {"name": "portal"})
    page_html = browser.get("/console/audit/").text
    assert re.search(f"admin added the site .?{ISSUER}", page_html)
    assert re.search("admin created the key .?portal", page_html)
    assert "lmsfer_read_" not in page_html


def test_platform_list_counts_roster_errors_in_one_query(site_fixture, django_assert_num_queries):
    platform = Platform.objects.create(issuer="https://first.example")
    platform.courses.create(external_id="1", course=site_fixture.course, roster_error="Timeout")
    platform.courses.create(external_id="2", course=site_fixture.other_course)
    browser = site_fixture.admin.browser
    with CaptureQueriesContext(connection) as queries:
        browser.get("/console/lms/")
    query_count = len(queries)
    Platform.objects.create(issuer="https://second.example")
    with django_assert_num_queries(query_count):
        page = browser.get("/console/lms/").text
    assert page.count("roster error") == page.count("1 roster error") == 1
