import copy
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client

from lms_fer.courses.models import Course, FormSubmission, Token
from lms_fer.courses.services import submissions


def load_form(browser, url, **fields):
    """Return `fields` with the CSRF token of a new load of the page at `url`."""
    token = re.search('name="csrfmiddlewaretoken" value="(.*?)"', browser.get(url).text)[1]
    return {"csrfmiddlewaretoken": token, **fields}


def copy_browser(browser):
    client = Client(enforce_csrf_checks=True)
    client.cookies = copy.deepcopy(browser.cookies)
    return client


@pytest.mark.django_db(transaction=True)
def test_concurrent_duplicates_create_one_course(site_fixture):
    browser = site_fixture.instructor.browser
    fields = load_form(browser, "/", title="Algebra")
    barrier = threading.Barrier(3)

    def submit_form(client):
        barrier.wait()
        try:
            return client.post("/courses/new/", fields)["Location"]
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as executor:
        locations = set(executor.map(submit_form, [copy_browser(browser) for _ in range(3)]))
    assert locations == {f"/courses/{Course.objects.get(title='Algebra').pk}/manage/"}

    browser.post("/courses/new/", load_form(browser, "/", title="Algebra"))
    assert Course.objects.filter(title="Algebra").count() == 2


def test_reload_creates_no_second_token(site_fixture, monkeypatch):
    browser = site_fixture.learner.browser
    fields = load_form(browser, "/account/", name="script")
    secret = re.search(r"lmsfer_[\w-]+", browser.post("/account/tokens/", fields).text)[0]
    assert secret in browser.post("/account/tokens/", fields).text
    assert secret not in str(list(FormSubmission.objects.values()))

    monkeypatch.setattr(submissions, "REPLAY_WINDOW_SECONDS", -1)
    response = browser.post("/account/tokens/", fields)
    assert response.status_code == 409
    assert secret not in response.text
    assert Token.objects.filter(name="script").count() == 1


def test_double_click_on_sign_in_returns_session_cookie(site_fixture, client):
    site_fixture.learner.person.set_password("correct horse staple")
    site_fixture.learner.person.save()
    fields = load_form(
        client, "/account/login/", username="learner", password="correct horse staple"
    )
    copy_browser(client).post("/account/login/", fields)  # the browser discards this response
    assert client.post("/account/login/", fields)["Location"] == "/"
    assert "Statistics" in client.get("/").text


def test_form_that_changed_nothing_is_not_recorded(site_fixture):
    browser = site_fixture.instructor.browser
    url = f"/courses/{site_fixture.course.pk}/totals-only/enable/"
    assert "Show only totals in Statistics?" in browser.post(url, load_form(browser, "/")).text
    assert not FormSubmission.objects.exists()
    assert not Course.objects.filter(totals_only=True).exists()
