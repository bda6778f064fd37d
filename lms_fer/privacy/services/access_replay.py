"""Applies the revocation log's entries about departments and campus sign-in."""

from typing import Any

from lms_fer.courses.models import Course, Department, GroupMapping, Person
from lms_fer.courses.services import departments
from lms_fer.courses.services.oidc import group_roles, identities, providers
from lms_fer.revocations.models import Revocation, RevocationKind


def apply_person_entry(actor: str, entry: Revocation, person: Person) -> bool:
    """Apply `entry` to `person`. Return False if its kind is not handled here."""
    match entry.kind:
        case RevocationKind.IDENTITY_UNLINKED:
            identities.unlink_identity(actor, person)
        case RevocationKind.MANAGER_REMOVED:
            for department in Department.objects.filter(name=entry.arguments["department"]):
                departments.set_manager_role(actor, department, person, is_granted=False)
        case _:
            return False
    return True


def apply_site_entry(actor: str, entry: Revocation) -> bool:
    """Apply `entry`. Return False if its kind is not handled here."""
    arguments: dict[str, Any] = entry.arguments
    department_name = arguments.get("department")
    match entry.kind:
        case RevocationKind.DEPARTMENT_RENAMED:
            if not Department.objects.filter(name=arguments["name"]).exists():
                for department in Department.objects.filter(name=department_name):
                    departments.rename_department(actor, department, arguments["name"])
        case RevocationKind.DEPARTMENT_DELETED:
            for department in Department.objects.filter(name=department_name):
                departments.delete_department(actor, department)
        case RevocationKind.COURSE_UNASSIGNED:
            courses = Course.objects.filter(
                pk=arguments["course_id"], department__name=department_name
            )
            departments.assign_courses(actor, courses, None)
        case RevocationKind.GROUP_UNMAPPED:
            for mapping in GroupMapping.objects.filter(
                group=arguments["group"], role=arguments["role"], department__name=department_name
            ):
                group_roles.delete_mapping(actor, mapping)
        case RevocationKind.PROVIDER_REMOVED:
            provider = providers.get_provider()
            if provider and providers.hash_client(provider) == arguments["digest"]:
                providers.delete_provider(actor, provider)
        case RevocationKind.PASSWORDS_SWITCHED:
            providers.set_passwords_allowed(actor, arguments["is_allowed"])
        case _:
            return False
    return True
