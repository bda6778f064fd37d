"""Revocation of login sessions that came from a launch or an embed token.

A browser keeps separate cookies for the tool's frame and for its windows, so a request cannot see
every session of its browser. Each session is therefore stored with link keys.
"""

import hashlib
from collections.abc import Iterable

from django.contrib.sessions.models import Session as LoginSession
from django.db import transaction
from django.db.models import Q, QuerySet

from lms_fer.courses.models import Person
from lms_fer.lms.models import Platform, SignInLink

BROWSER_PREFIX = "browser:"
LMS_SESSION_PREFIX = "lms-session:"
COURSE_PREFIX = "course:"


def build_browser_keys(*browser_ids: str | None) -> list[str]:
    """Return a link key for each non-empty value in `browser_ids`."""
    return [BROWSER_PREFIX + hash_id(browser_id) for browser_id in browser_ids if browser_id]


def build_lms_session_key(platform: Platform, lms_session_id: str) -> str:
    return LMS_SESSION_PREFIX + hash_id(f"{platform.pk} {lms_session_id}")


def build_course_key(course_id: int) -> str:
    return f"{COURSE_PREFIX}{course_id}"


def hash_id(value: str) -> str:
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()


def get_link_keys(session_key: str | None) -> list[str]:
    return list(SignInLink.objects.filter(session=session_key).values_list("key", flat=True))


@transaction.atomic
def link_session(session_key: str, person: Person, keys: list[str]) -> None:
    """Add `keys` to the login session `session_key`. A course key replaces the previous one."""
    if any(key.startswith(COURSE_PREFIX) for key in keys):
        SignInLink.objects.filter(session=session_key, key__startswith=COURSE_PREFIX).delete()
    SignInLink.objects.bulk_create(
        [SignInLink(session_id=session_key, person=person, key=key) for key in set(keys)],
        ignore_conflicts=True,
    )


def merge_browser_keys(browser_keys: list[str]) -> None:
    """Give every session that has one of `browser_keys` all of them."""
    for link in SignInLink.objects.filter(key__in=browser_keys).select_related("person"):
        link_session(link.session_id, link.person, browser_keys)


def revoke_sign_ins(links: QuerySet[SignInLink]) -> None:
    """Delete the login sessions of `links`, which also ends their capture sessions."""
    LoginSession.objects.filter(pk__in=list(links.values_list("session", flat=True))).delete()


def revoke_linked_sign_ins(keys: Iterable[str]) -> None:
    revoke_sign_ins(SignInLink.objects.filter(key__in=keys))


def revoke_other_sign_ins(person: Person | None, keys: Iterable[str]) -> None:
    """Revoke the sign-ins that share a browser key in `keys` and do not belong to `person`."""
    links = SignInLink.objects.filter(key__in=keys, key__startswith=BROWSER_PREFIX)
    revoke_sign_ins(links.exclude(person=person))


def revoke_lms_session(platform: Platform, subject: str, lms_session_id: str) -> None:
    """Revoke the sign-ins of `subject`, except those known to come from another LMS session.

    An LTI launch has no session id, so it is revoked by any logout of `subject`.
    """
    links = SignInLink.objects.filter(
        person__link__platform=platform, person__link__subject=subject
    )
    identified_sessions = links.filter(key__startswith=LMS_SESSION_PREFIX).values("session")
    revoke_sign_ins(
        links.filter(
            Q(key=build_lms_session_key(platform, lms_session_id))
            | ~Q(session__in=identified_sessions)
        )
    )
