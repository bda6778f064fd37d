"""Synchronization of enrollments with an LMS's roster."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from itertools import batched
from typing import Any

import requests
from django.db import transaction
from django.utils import timezone
from pylti1p3.exception import LtiException

from lms_fer import http_client
from lms_fer.exceptions import RequestError
from lms_fer.lms.models import MAX_URL_LENGTH, LinkedCourse, Registration, RosterRole
from lms_fer.lms.services import memberships, provisioning
from lms_fer.lms.services.lti import claims, roster_client
from lms_fer.lms.services.lti.roles import RoleSet
from lms_fer.lms.services.provisioning import ExternalEntity
from lms_fer_ml.errors import InputError

MIN_SYNC_INTERVAL = timedelta(minutes=10)
COURSE_BATCH_SIZE = 10
MEMBER_BATCH_SIZE = 50
MEMBER_STATUSES = ("active", "inactive", "deleted")
ENROLLING_ROLES = {RosterRole.INSTRUCTOR, RosterRole.LEARNER}


@dataclasses.dataclass(frozen=True)
class RosterMember:
    entity: ExternalEntity
    role: RosterRole | None  # None if no item of `role_claims` is recognized
    role_claims: list[Any]


def schedule_roster_sync(
    linked_course: LinkedCourse, registration: Registration, message: dict[str, Any]
) -> None:
    """Schedule a sync of `linked_course` from the roster URL in the LTI launch `message`.

    The sync is due MIN_SYNC_INTERVAL after `linked_course.roster_read_at`, or immediately if the
    roster has never been read. A sync that is already scheduled is not postponed.
    """
    roster_url = claims.get_object_claim(message, claims.ROSTER_CLAIM).get(
        "context_memberships_url"
    )
    if isinstance(roster_url, str) and len(roster_url) <= MAX_URL_LENGTH:
        last_sync_at = linked_course.roster_read_at
        due_at = last_sync_at + MIN_SYNC_INTERVAL if last_sync_at else timezone.now()
        linked_courses = LinkedCourse.objects.filter(pk=linked_course.pk)
        linked_courses.update(roster_registration=registration, roster_url=roster_url)
        linked_courses.exclude(roster_due_at__lte=due_at).update(roster_due_at=due_at)


def sync_due_rosters() -> None:
    due_courses = LinkedCourse.objects.filter(roster_due_at__lte=timezone.now())
    linked_courses = due_courses.select_related("roster_registration__platform", "course")
    for linked_course in linked_courses[:COURSE_BATCH_SIZE]:
        is_claimed = due_courses.filter(pk=linked_course.pk).update(
            roster_due_at=None, roster_read_at=timezone.now()
        )
        if is_claimed and linked_course.roster_registration:
            sync_roster(linked_course, linked_course.roster_registration)


def sync_roster(linked_course: LinkedCourse, registration: Registration) -> None:
    """Update enrollments from `linked_course.roster_url`, or store the error and change none."""
    linked_courses = LinkedCourse.objects.filter(pk=linked_course.pk)
    # Read before the request, so that a user who first launches during it is not removed.
    stored_states = get_stored_states(linked_course)
    try:
        members = parse_roster(roster_client.fetch_members(registration, linked_course.roster_url))
    except (requests.RequestException, LtiException, InputError, RequestError) as error:
        linked_courses.update(
            roster_error=http_client.format_error_with_body(error), roster_warning=""
        )
        return
    update_enrollments(linked_course, members, stored_states)
    linked_courses.update(roster_error="", roster_warning=describe_unrecognized_roles(members))


def parse_roster(member_claims: Iterable[dict[str, Any]]) -> list[RosterMember]:
    """Return one RosterMember per user. Raise InputError if the roster is not understood."""
    entities = {}
    active_role_claims: dict[str, list[Any]] = defaultdict(list)
    for member in member_claims:
        entity = claims.parse_person(member, "user_id")
        entities[entity.id] = entity
        status = str(member.get("status") or "Active")
        if status.lower() not in MEMBER_STATUSES:
            raise InputError(
                f"A member's status is {status!r:.50}; expected Active, Inactive or Deleted."
            )
        if status.lower() == "active":
            roles = member.get("roles")
            active_role_claims[entity.id] += roles if isinstance(roles, list) else [roles]
    if not active_role_claims:
        raise InputError("The roster has no active members.")
    members = []
    for subject, entity in entities.items():
        role_claims = active_role_claims.get(subject)
        role = RosterRole.NO_ACCESS if role_claims is None else parse_roster_role(role_claims)
        members.append(RosterMember(entity, role, role_claims or []))
    if not any(member.role in ENROLLING_ROLES for member in members):
        detail = describe_unrecognized_roles(members)
        raise InputError(f"The roster has no instructor and no learner. {detail}")
    return members


def parse_roster_role(role_claims: list[Any]) -> RosterRole | None:
    role_set = RoleSet.from_claim(role_claims)
    if not role_set.is_recognized:
        return None
    return RosterRole(role_set.course_role or RosterRole.NO_ACCESS)


def describe_unrecognized_roles(members: list[RosterMember]) -> str:
    role_lists = [member.role_claims for member in members if member.role is None]
    if not role_lists:
        return ""
    return f"Members with no known role: {len(role_lists)}, such as {role_lists[0]!r:.200}."


def get_stored_states(linked_course: LinkedCourse) -> dict[str, tuple[str, str | None]]:
    """Return (name, role) by subject for the active LMS enrollments of `linked_course`.

    `role` is None unless the enrollment follows from the last roster alone.
    """
    enrollments = linked_course.course.enrolments.filter(
        person__link__platform=linked_course.platform_id, is_active=True
    )
    roster_roles = dict(
        linked_course.memberships.filter(instructor_until=None).values_list("person", "roster_role")
    )
    rows = enrollments.values_list(
        "person", "person__link__subject", "person__name", "role", "confirmed_until"
    )
    return {
        subject: (name, role if role == roster_roles.get(person_id) and not expiry else None)
        for person_id, subject, name, role, expiry in rows
    }


def update_enrollments(
    linked_course: LinkedCourse,
    members: list[RosterMember],
    stored_states: dict[str, tuple[str, str | None]],
) -> None:
    """Apply the differences between `members` and `stored_states`, in short transactions."""
    changes = []
    for member in members:
        name, role = stored_states.get(member.entity.id, (None, None))
        is_changed = member.role != role or member.entity.title not in ("", name)
        if member.role and is_changed and (name is not None or member.role in ENROLLING_ROLES):
            changes.append((member.entity, member.role))
    unlisted_subjects = stored_states.keys() - {member.entity.id for member in members}
    changes += [(ExternalEntity(subject, ""), RosterRole.UNLISTED) for subject in unlisted_subjects]
    for change_batch in batched(changes, MEMBER_BATCH_SIZE, strict=False):
        with transaction.atomic():
            provisioning.lock_platform(linked_course.platform)
            for entity, roster_role in change_batch:
                person = provisioning.provision_person(linked_course.platform, entity)
                memberships.apply_roster_role(linked_course, person, roster_role)
