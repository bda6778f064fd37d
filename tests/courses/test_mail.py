import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import connection
from django.utils import timezone

from lms_fer.courses.models import Course, OutgoingMail, Person
from lms_fer.courses.services import mail
from lms_fer.mailers import get_default_sender, parse_email_url
from lms_fer.reports.services.alerts import digests
from tests.support.processes import find_free_port
from tests.support.smtp import run_smtp_server

PASSWORD = "correct horse staple"


def configure_mail(settings, port):
    settings.EMAIL_URL = f"smtp://127.0.0.1:{port}"
    settings.MAILERS = {"default": parse_email_url(settings.EMAIL_URL)}


@pytest.fixture
def smtp_server(settings):
    with run_smtp_server() as controller:
        configure_mail(settings, controller.port)
        yield controller.handler


def invite_people(site_fixture, addresses):
    site_fixture.instructor.request_api(
        "post", f"courses/{site_fixture.course.pk}/roster/", "\n".join(["email", *addresses])
    )


def retry_mail():
    OutgoingMail.objects.update(next_attempt_at=timezone.now())
    mail.process_mail_outbox()


def run_concurrently(function, thread_count=4):
    def run_and_close(_):
        try:
            function()
        finally:
            connection.close()

    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(run_and_close, range(thread_count)))


def test_rejected_address_stops_no_other_invitation(site_fixture, smtp_server):
    addresses = [f"person{index}@example.edu" for index in range(6)]
    smtp_server.rejections = {addresses[1]: "550 No such user", addresses[3]: "451 Try later"}
    invite_people(site_fixture, addresses)
    mail.process_mail_outbox()
    assert len(smtp_server.messages) == 4
    assert "451 Try later" in site_fixture.get_course_page("people/")

    smtp_server.rejections = {}
    retry_mail()
    retry_mail()
    assert smtp_server.count_messages() == Counter(set(addresses) - {addresses[1]})
    for page_html in (
        site_fixture.get_course_page("people/"),
        site_fixture.admin.browser.get("/console/mail/").text,
    ):
        assert "550 No such user" in page_html
        assert "451 Try later" not in page_html


def test_unreachable_server_is_retried_for_one_day(site_fixture, settings):
    configure_mail(settings, find_free_port())
    invite_people(site_fixture, ["a@example.edu", "b@example.edu"])
    mail.process_mail_outbox()
    assert [row.status for row in mail.get_undelivered_mails()] == ["pending", "pending"]
    OutgoingMail.objects.update(created_at=timezone.now() - timedelta(hours=25))
    retry_mail()
    assert [row.status for row in mail.get_undelivered_mails()] == ["failed", "failed"]


@pytest.mark.django_db(transaction=True)
def test_concurrent_jobs_send_each_message_once(site_fixture, smtp_server, monkeypatch):
    Person.objects.filter(username="instructor").update(email="rejected@example.edu")
    Person.objects.filter(username="outsider").update(email="outsider@example.edu")
    smtp_server.rejections = {"rejected@example.edu": "550 No such user"}
    courses = list(Course.objects.order_by("pk"))
    # Every thread sees both courses as due, as processes that read at the same time do.
    monkeypatch.setattr(digests, "get_due_courses", lambda now: courses)
    alerts = Mock(**{"filter.return_value.count.return_value": 1})
    monkeypatch.setattr(digests.evaluation, "get_course_alerts", lambda course, person: alerts)
    addresses = [f"person{index}@example.edu" for index in range(10)]
    invite_people(site_fixture, addresses)
    run_concurrently(digests.send_due_digests)
    assert smtp_server.count_messages() == Counter([*addresses, "outsider@example.edu"])


def test_invitee_gets_another_link_and_signs_in_with_any_case(site_fixture, smtp_server, client):
    invite_people(site_fixture, ["Anna.Berg@Example.edu"])
    for _ in range(2):
        client.post("/account/password_reset/", {"email": "Anna.Berg@Example.edu"})
    mail.process_mail_outbox()
    invitation, reset = (message.get_content() for message in smtp_server.messages)
    assert "Your username is anna.berg@example.edu" in invitation
    assert "/invitation/" not in str(list(OutgoingMail.objects.values()))
    form_url = client.get(re.search(r"http://\S+", reset)[0]).url
    assert "<strong>anna.berg@example.edu</strong>" in client.get(form_url).text
    client.post(form_url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    client.logout()
    credentials = {"username": "Anna.Berg@Example.edu", "password": PASSWORD}
    assert client.post("/account/login/", credentials).status_code == 302


def test_first_inviter_keeps_link_when_another_course_invites(site_fixture):
    invite_people(site_fixture, ["anna@example.edu"])
    other_page_html = site_fixture.other_instructor.browser.post(
        f"/courses/{site_fixture.other_course.pk}/people/",
        {"email": "anna@example.edu", "role": "learner"},
        follow=True,
    ).text
    assert "/invitation/" in site_fixture.get_course_page("people/")
    assert "/invitation/" not in other_page_html
    assert "invited them first" in other_page_html


@pytest.mark.parametrize("public_url", ["", "http://[::1]:8000", "https://fer.example.edu"])
def test_default_sender_is_valid(site_fixture, smtp_server, settings, public_url):
    settings.DEFAULT_FROM_EMAIL = get_default_sender(public_url)
    invite_people(site_fixture, ["anna@example.edu"])
    mail.process_mail_outbox()
    assert smtp_server.count_messages() == {"anna@example.edu": 1}
