"""Enrollments that an embedding site confirms, by a token or by a plugin event."""

import dataclasses
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from lms_fer.courses.models import Enrolment, Role, Site
from lms_fer.exceptions import RequestError
from lms_fer.lms.models import LinkedCourse
from lms_fer.lms.services import memberships, provisioning

INSTRUCTOR_CONFIRMATION_PERIOD = timedelta(hours=4)
# `confirmed_until` is rewritten only if it would move by more than this fraction of the period.
RENEWAL_THRESHOLD = 0.01


@dataclasses.dataclass(frozen=True)
class GroupMembership:
    group_ids: list[str]
    is_limited_to_groups: bool

    @classmethod
    def from_claims(cls, claims: Mapping[str, Any]) -> Self | None:
        """Parse `groups` and `limited_to_groups` in `claims`. Return None if both are absent."""
        if not claims.keys() & {"groups", "limited_to_groups"}:
            return None
        groups, is_limited = claims.get("groups", []), claims.get("limited_to_groups", False)
        if not isinstance(groups, list) or not isinstance(is_limited, bool):
            detail = "groups must be a list of ids, and limited_to_groups must be true or false."
            raise RequestError(400, "bad_groups", detail)
        group_ids = {provisioning.parse_external_id("group", group) for group in groups}
        return cls(sorted(group_ids), is_limited)


def parse_role(value: Any) -> Role:
    if value not in Role.values:
        detail = f"The token's role is {value!r:.50}; it must be {' or '.join(Role.values)}."
        raise RequestError(400, "unknown_role", detail)
    return Role(value)


def confirm_enrollment(enrollment: Enrolment, groups: GroupMembership | None, site: Site) -> None:
    """Extend `enrollment.confirmed_until`, and store `groups` unless it is None.

    An expired learner leaves the reports, so a learner's period is `site.retention_days`.
    """
    period = (
        INSTRUCTOR_CONFIRMATION_PERIOD
        if enrollment.role == Role.INSTRUCTOR
        else timedelta(days=site.retention_days)
    )
    confirmed_until = timezone.now() + period
    if groups and enrollment.role == Role.LEARNER:
        groups = dataclasses.replace(groups, is_limited_to_groups=False)
    group_fields = dataclasses.asdict(groups) if groups else {}
    is_up_to_date = (
        enrollment.confirmed_until is not None
        and abs(confirmed_until - enrollment.confirmed_until) < period * RENEWAL_THRESHOLD
        and all(getattr(enrollment, name) == value for name, value in group_fields.items())
    )
    if not is_up_to_date:
        Enrolment.objects.filter(pk=enrollment.pk).update(
            confirmed_until=confirmed_until, **group_fields
        )


def get_linked_enrollments(linked_course: LinkedCourse) -> QuerySet[Enrolment]:
    """Return the active enrollments in `linked_course` of the users of its platform."""
    return Enrolment.objects.filter(
        course=linked_course.course_id,
        is_active=True,
        person__link__platform=linked_course.platform_id,
    )


@transaction.atomic
def confirm_members(linked_course: LinkedCourse, members: Any) -> None:
    """Apply each entry of `members` to its enrollment. An entry whose `role` is null is removed.

    Enrollments without an entry are unchanged, and entries without an enrollment are ignored.
    """
    if not isinstance(members, list) or not all(isinstance(entry, dict) for entry in members):
        raise RequestError(400, "bad_members", "members must be a list of objects.")
    members_by_subject = {
        provisioning.parse_external_id("person (sub)", member.get("sub")): member
        for member in members
    }
    provisioning.lock_platform(linked_course.platform)
    site = Site.get_current()
    enrollments = get_linked_enrollments(linked_course).filter(
        person__link__subject__in=members_by_subject
    )
    for enrollment in enrollments.select_related("person__link"):
        member = members_by_subject[enrollment.person.link.subject]
        role_claim = member.get("role", "")
        role = None if role_claim is None else parse_role(role_claim)
        if role != enrollment.role:
            memberships.apply_launch_role(linked_course, enrollment.person, role)
            enrollment.refresh_from_db()
        if role == enrollment.role:
            confirm_enrollment(enrollment, GroupMembership.from_claims(member), site)
