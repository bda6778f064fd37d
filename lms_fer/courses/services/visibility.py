"""Which learners a staff member may see. Every staff query for learners starts here."""

from django.db.models import Q, QuerySet

from lms_fer.courses.models import Course, Enrolment, Person, Role
from lms_fer.courses.services import access


def get_limited_enrollments(viewer: Person | None) -> QuerySet[Enrolment]:
    """Return the instructor enrollments in which `viewer` is limited to their groups."""
    if viewer is None or viewer.is_admin:
        return Enrolment.objects.none()
    return viewer.enrolments.filter(role=Role.INSTRUCTOR, is_limited_to_groups=True)


def is_limited_to_groups(viewer: Person | None, course: Course) -> bool:
    return get_limited_enrollments(viewer).filter(course=course).exists()


def get_visible_members(viewer: Person | None, course: Course | None = None) -> QuerySet[Enrolment]:
    """Return the current enrollments that `viewer` may list in `course`, or in all that they teach.

    The caller authorizes access to `course`. `viewer` is None for a pull key or a job.
    An instructor who is limited to groups gets only the learners who share one.
    """
    members = Enrolment.objects.filter_current()
    limited_enrollments = get_limited_enrollments(viewer)
    if course:
        members = members.filter(course=course)
        limited_enrollments = limited_enrollments.filter(course=course)
    elif viewer:
        members = members.filter(course__in=access.get_taught_courses(viewer))
    for course_id, viewer_group_ids in limited_enrollments.values_list("course", "group_ids"):
        # SQLite has no lookup for the intersection of two JSON arrays.
        shared_ids = [
            enrollment_id
            for enrollment_id, group_ids in Enrolment.objects.filter(course=course_id).values_list(
                "pk", "group_ids"
            )
            if set(group_ids) & set(viewer_group_ids)
        ]
        members = members.filter(
            ~Q(course=course_id) | Q(role=Role.INSTRUCTOR) | Q(pk__in=shared_ids)
        )
    return members


def get_visible_learners(
    viewer: Person | None, course: Course | None = None
) -> QuerySet[Enrolment]:
    """Return the `get_visible_members` whose own results `viewer` may read.

    A totals-only course has none, so a view that does not read published cells shows nothing.
    """
    return get_visible_members(viewer, course).filter(role=Role.LEARNER, course__totals_only=False)


def count_enrolled_learners(viewer: Person | None, course: Course) -> int:
    """Count the learners that the figures for `viewer` can include.

    Published cells are never divided by group, since groups could then be subtracted.
    """
    if course.totals_only:
        return access.get_learner_enrollments(course).count()
    return get_visible_learners(viewer, course).count()
