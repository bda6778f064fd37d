"""Queries for the courses and learners that a person may access."""

from django.db.models import QuerySet

from lms_fer.courses.models import Course, Enrolment, Person, Role


def get_enrolled_courses(person: Person, *roles: Role) -> QuerySet[Course]:
    """Return the courses where `person` is actively enrolled in one of `roles` (default: any)."""
    enrollments = Enrolment.objects.filter_current().filter(
        person=person, role__in=roles or Role.values
    )
    return Course.objects.filter(pk__in=enrollments.values("course"))


def get_visible_courses(person: Person) -> QuerySet[Course]:
    return Course.objects.all() if person.is_admin else get_enrolled_courses(person)


def get_taught_courses(person: Person) -> QuerySet[Course]:
    """Return the courses where `person` is an instructor, or all courses for an admin."""
    return (
        Course.objects.all() if person.is_admin else get_enrolled_courses(person, Role.INSTRUCTOR)
    )


def get_learner_enrollments(course: Course) -> QuerySet[Enrolment]:
    return course.enrolments.filter_current().filter(role=Role.LEARNER)


def can_create_courses(person: Person) -> bool:
    return (
        person.is_admin
        or person.is_instructor
        or get_enrolled_courses(person, Role.INSTRUCTOR).exists()
    )
