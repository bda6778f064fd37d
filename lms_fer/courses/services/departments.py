"""Departments: their courses and managers. Every change is audited."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet

from lms_fer.courses.models import Course, Department, Person
from lms_fer.courses.services import audit
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services import log as revocation_log


def get_managed_departments(person: Person) -> QuerySet[Department]:
    return Department.objects.filter(managers__person=person)


def get_visible_departments(person: Person) -> QuerySet[Department]:
    return Department.objects.all() if person.is_admin else get_managed_departments(person)


@transaction.atomic
def create_department(actor: Person, name: str) -> Department:
    department, is_created = Department.objects.get_or_create(name=name)
    if is_created:
        audit.record_change(actor, audit.Change.DEPARTMENT_CREATED, subject=name)
    return department


@transaction.atomic
def rename_department(actor: Person | str, department: Department, name: str) -> None:
    if name != department.name:
        Department.objects.filter(pk=department.pk).update(name=name)
        audit.record_change(actor, audit.Change.RENAMED, old=department.name, new=name)
        # Log entries identify a department by name, because a restore reuses primary keys.
        revocation_log.record_revocation(
            RevocationKind.DEPARTMENT_RENAMED, department=department.name, name=name
        )


@transaction.atomic
def delete_department(actor: Person | str, department: Department) -> None:
    for manager in department.managers.select_related("person"):
        set_manager_role(actor, department, manager.person, is_granted=False)
    audit.record_change(actor, audit.Change.DEPARTMENT_DELETED, subject=department.name)
    revocation_log.record_revocation(RevocationKind.DEPARTMENT_DELETED, department=department.name)
    department.delete()


@transaction.atomic
def assign_courses(
    actor: Person | str, courses: Iterable[Course], department: Department | None
) -> None:
    """Move `courses` to `department`, or to no department if it is None."""
    for course in courses:
        previous_department = course.department
        if previous_department == department:
            continue
        Course.objects.filter(pk=course.pk).update(department=department)
        audit.record_change(
            actor,
            audit.Change.SETTING_CHANGED,
            course=course,
            subject=course.title,
            setting="department",
            old=previous_department and previous_department.name,
            new=department and department.name,
        )
        if previous_department:
            revocation_log.record_revocation(
                RevocationKind.COURSE_UNASSIGNED,
                department=previous_department.name,
                course_id=course.pk,
            )


@transaction.atomic
def set_manager_role(
    actor: Person | str, department: Department, person: Person, is_granted: bool
) -> None:
    if is_granted:
        is_changed = department.managers.get_or_create(person=person)[1]
    else:
        is_changed = department.managers.filter(person=person).delete()[0] > 0
    if not is_changed:
        return
    change = audit.Change.MANAGER_ADDED if is_granted else audit.Change.MANAGER_REMOVED
    audit.record_change(actor, change, person=person, subject=department.name)
    if not is_granted:
        revocation_log.record_revocation(
            RevocationKind.MANAGER_REMOVED, person, department=department.name
        )
