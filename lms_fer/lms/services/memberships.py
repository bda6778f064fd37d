"""Enrollment in a linked course, from the roles that launches and rosters report.

The two sources can disagree. Moodle launches a non-editing teacher as Instructor but lists them as
Learner, omits managers from the roster, and launches a teacher in "Switch role to Student" as
Learner. So an instructor keeps the role until both sources deny it, or the roster removes them.
"""

from datetime import timedelta

from django.utils import timezone

from lms_fer.courses.models import Enrolment, EnrolmentQuerySet, Person, Role
from lms_fer.courses.services import audit
from lms_fer.lms.models import LinkedCourse, Membership, RosterRole

# How long a launch keeps an instructor whom the roster does not list as one.
INSTRUCTOR_LAUNCH_VALIDITY = timedelta(days=30)


def get_or_build_membership(linked_course: LinkedCourse, person: Person) -> Membership:
    lookups = {"course": linked_course, "person": person}
    return Membership.objects.filter(**lookups).first() or Membership(**lookups)


def apply_launch_role(
    linked_course: LinkedCourse, person: Person, role: Role | None
) -> Role | None:
    """Apply the `role` of a launch. Return the role that `person` now has.

    If an instructor launches as a learner, an immediate roster sync decides their role.
    """
    membership = get_or_build_membership(linked_course, person)
    membership.instructor_until = (
        timezone.now() + INSTRUCTOR_LAUNCH_VALIDITY if role == Role.INSTRUCTOR else None
    )
    membership.save()
    if (
        role == Role.LEARNER
        and linked_course.has_working_roster
        and get_instructor_enrollment(linked_course, person).exists()
    ):
        LinkedCourse.objects.filter(pk=linked_course.pk).update(roster_due_at=timezone.now())
        return Role.INSTRUCTOR
    update_enrollment(linked_course, person, role)
    return role


def apply_roster_role(linked_course: LinkedCourse, person: Person, roster_role: RosterRole) -> None:
    membership = get_or_build_membership(linked_course, person)
    if is_instructor_by_launch(membership, roster_role):
        get_instructor_enrollment(linked_course, person).filter(confirmed_until=None).update(
            confirmed_until=membership.instructor_until
            or timezone.now() + INSTRUCTOR_LAUNCH_VALIDITY
        )
    else:
        # Only a launch after this sync can override a later roster.
        membership.instructor_until = None
        role = Role(roster_role) if roster_role in Role.values else None
        update_enrollment(linked_course, person, role)
    membership.roster_role = roster_role
    membership.save()


def is_instructor_by_launch(membership: Membership, roster_role: RosterRole) -> bool:
    """Return True if a launch as instructor overrides `roster_role`."""
    if roster_role == RosterRole.LEARNER:
        instructor_until = membership.instructor_until
        return instructor_until is not None and instructor_until > timezone.now()
    is_never_listed = roster_role == membership.roster_role == RosterRole.UNLISTED
    return (
        is_never_listed
        and membership.pk is not None
        and get_instructor_enrollment(membership.course, membership.person).exists()
    )


def get_instructor_enrollment(linked_course: LinkedCourse, person: Person) -> EnrolmentQuerySet:
    return Enrolment.objects.filter_current().filter(
        course=linked_course.course_id, person=person, role=Role.INSTRUCTOR
    )


def update_enrollment(linked_course: LinkedCourse, person: Person, role: Role | None) -> None:
    """Enroll `person` with `role`, or deactivate the enrollment if it is None. Audit a change."""
    course = linked_course.course
    enrollment = course.enrolments.filter(person=person).first()
    old_role = enrollment.role if enrollment and enrollment.is_active else None
    if role:
        defaults = {"role": role, "is_active": True, "confirmed_until": None}
        course.enrolments.update_or_create(person=person, defaults=defaults)
    elif old_role:
        course.enrolments.filter(person=person).update(is_active=False)
    if role != old_role:
        change = audit.Change.ROLE_CHANGED if old_role else audit.Change.ENROLLED
        audit.record_change(
            linked_course.platform.issuer,
            change if role else audit.Change.REMOVED,
            course=course,
            person=person,
            old=old_role,
            new=role,
        )
