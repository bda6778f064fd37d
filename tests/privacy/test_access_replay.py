"""A restore returns no access that was removed after the backup."""

from django.db import transaction

from lms_fer.courses.models import (
    Course,
    Department,
    DepartmentManager,
    GroupMapping,
    OidcIdentity,
    OidcProvider,
)
from lms_fer.courses.services import departments
from lms_fer.courses.services.oidc import group_roles, identities, providers
from lms_fer.privacy.services import replay
from lms_fer.revocations.services import log as revocation_log


def test_replay_removes_managers_mappings_and_identities(site_fixture, settings, tmp_path):
    settings.REVOCATION_LOG = tmp_path / "revocations.jsonl"
    admin, person = site_fixture.admin.person, site_fixture.instructor.person
    provider = OidcProvider.objects.create(pk=1, issuer="https://login.example", client_id="1")
    OidcIdentity.objects.create(person=person, issuer=provider.issuer, subject="subject")
    mapping = GroupMapping.objects.create(group="it", role="admin")
    science, arts = (departments.create_department(admin, name) for name in ("Science", "Arts"))
    departments.assign_courses(admin, Course.objects.all(), science)
    departments.set_manager_role(admin, science, person, is_granted=True)

    with transaction.atomic():  # the rollback leaves what a restore would
        departments.rename_department(admin, science, "Sciences")
        science.refresh_from_db()
        departments.set_manager_role(admin, science, person, is_granted=False)
        departments.assign_courses(admin, Course.objects.filter(title="History"), arts)
        departments.delete_department(admin, arts)
        group_roles.delete_mapping(admin, mapping)
        identities.unlink_identity(admin, person)
        providers.set_passwords_allowed(admin, is_allowed=False)
        revocation_log.flush_log()
        transaction.set_rollback(True)
    assert DepartmentManager.objects.exists()

    replay.apply_pending_revocations()
    assert list(Department.objects.values_list("name", "courses__title")) == [
        ("Sciences", "Statistics")
    ]
    for model in (DepartmentManager, GroupMapping, OidcIdentity):
        assert not model.objects.exists()
    assert not providers.are_passwords_allowed()

    with transaction.atomic():
        providers.delete_provider(admin, provider)
        revocation_log.flush_log()
        transaction.set_rollback(True)
    replay.apply_pending_revocations()
    assert not OidcProvider.objects.exists()
