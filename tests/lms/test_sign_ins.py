"""Tests sign-ins that come from a launch. Each Client is one cookie jar."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from lms_fer.lms import authentication
from lms_fer.lms.models import LinkedActivity
from tests.support.embedding import EmbeddingSite

BROWSER_ID = "a" * 32


@pytest.fixture
def embedding_site(lms):
    return EmbeddingSite(lms.url, lms.platform.embed_secret)


@pytest.fixture
def advance_clock(monkeypatch):
    def advance(**duration):
        now = timezone.now() + timedelta(**duration)
        monkeypatch.setattr(timezone, "now", lambda: now)

    return advance


def is_signed_in(client):
    return client.get("/embed/sign-in/?passive").json()["person"] is not None


def open_ticket_window(frame_client):
    ticket = frame_client.post(
        f"/activities/{LinkedActivity.objects.get().activity_id}/ticket/"
    ).json()["ticket"]
    window_client = Client()
    window_client.post("/go-on/", {"ticket": ticket}, headers={"Origin": "http://testserver"})
    assert is_signed_in(window_client)
    return window_client


def open_embed_window(embedding_site, **options):
    window_client = Client()
    embedding_site.post_window_token(window_client, **options)
    assert is_signed_in(window_client)
    return window_client


def test_launch_sign_in_ends_with_browser_or_when_idle(launch_tool, client, advance_clock):
    launch_tool()
    cookie = client.cookies[settings.SESSION_COOKIE_NAME]
    assert (cookie["max-age"], cookie["expires"]) == ("", "")
    advance_clock(minutes=14)
    assert is_signed_in(client)
    advance_clock(minutes=2)
    assert not is_signed_in(client)


def test_launch_sign_in_in_use_lasts_until_maximum_age(launch_tool, client, advance_clock):
    launch_tool()
    step = timedelta(minutes=14)
    for _ in range(authentication.MAX_SIGN_IN_AGE // step):
        advance_clock(seconds=step.total_seconds())
        assert client.get("/embed/sign-in/").json()["person"]
    advance_clock(seconds=step.total_seconds())
    assert not is_signed_in(client)


def test_renewal_keeps_frame_session_cookie_partitioned(start_launch, client, advance_clock):
    client.post("/lti/launch/", start_launch(), headers={"Sec-Fetch-Dest": "iframe"})
    advance_clock(minutes=2)
    assert client.get("/embed/sign-in/").cookies[settings.SESSION_COOKIE_NAME]["partitioned"]


def test_other_person_launch_in_frame_ends_window_sign_in(launch_tool, client):
    launch_tool(user_id="first")
    window_client = open_ticket_window(client)
    launch_tool(user_id="first")
    assert is_signed_in(window_client)
    del client.cookies[settings.SESSION_COOKIE_NAME]
    launch_tool(user_id="second")
    assert not is_signed_in(window_client)
    assert is_signed_in(client)


@pytest.mark.parametrize("action", ["token", "sign-out"])
def test_other_person_token_or_sign_out_in_window_ends_frame_sign_in(
    embedding_site, launch_tool, client, action
):
    launch_tool(user_id="first")
    window_client = open_ticket_window(client)
    if action == "token":
        embedding_site.post_token(window_client, sub="second")
    else:
        window_client.post(reverse("logout"))
    assert not is_signed_in(client)


def test_identify_ends_only_other_people_sign_ins_in_same_browser(
    embedding_site, launch_tool, client
):
    def identify(subject):
        form = {"token": embedding_site.sign_token(sub=subject), "browser": BROWSER_ID}
        client.post("/embed/identify/", form, headers={"Origin": embedding_site.url})
        return [is_signed_in(each) for each in (client, window_client, other_browser_client)]

    launch_tool(user_id="first")
    window_client = open_embed_window(embedding_site, sub="first", browser_id=BROWSER_ID)
    other_browser_client = open_embed_window(embedding_site, sub="first", browser_id="b" * 32)
    assert identify("first") == [True, True, True]
    assert identify("second") == [False, False, True]


def test_logout_event_ends_sign_ins_of_that_lms_session(embedding_site, launch_tool, client):
    launch_tool(user_id="first")
    clients = [
        client,
        open_embed_window(embedding_site, sub="first", sid="library"),
        open_embed_window(embedding_site, sub="first", sid="home"),
        open_embed_window(embedding_site, sub="second"),
    ]
    embedding_site.post_event(Client(), "logout", sub="first", sid="library")
    assert [is_signed_in(each) for each in clients] == [False, False, True, True]


def test_capture_off_event_ends_only_windows_in_that_course(embedding_site, client):
    window_client = open_embed_window(embedding_site, sub="first")
    moved_window_client = open_embed_window(embedding_site, sub="second")
    embedding_site.post_window_token(moved_window_client, sub="second", course="other")
    embedding_site.post_token(client, sub="teacher", role="instructor")
    embedding_site.post_event(Client(), "capture_off")
    clients = [window_client, moved_window_client, client]
    assert [is_signed_in(each) for each in clients] == [False, True, True]
