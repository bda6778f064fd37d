"""Tests that a context id is scoped to its deployment."""

import importlib

import pytest
from django.apps import apps
from django.test import Client

from lms_fer.courses.services import tokens
from lms_fer.lms.models import LinkedCourse, LinkedPerson, Registration
from lms_fer.lms.services import provisioning
from lms_fer.lms.services.provisioning import ExternalEntity, LaunchData
from tests.support.lms_profiles import CANVAS
from tests.support.lti_cases import load_case, replay_launches, request_report

CASE = load_case("two-deployments")
MIGRATION = importlib.import_module("lms_fer.lms.migrations.0003_assign_deployments")


@pytest.fixture
def two_deployments(lms):
    Registration.objects.update(deployment_ids=["1", "2"])


def migrate_course(lms, site_fixture, external_id="7"):
    """Link the fixture's course and its learner `s` as earlier versions did, and migrate them."""
    LinkedPerson.objects.create(
        platform=lms.platform, subject="s", person=site_fixture.learner.person
    )
    lms.platform.courses.create(external_id=external_id, course=site_fixture.course)
    MIGRATION.assign_deployments(apps, None)
    return LinkedCourse.objects.get()


def provision_embedded_course(lms):
    launch_data = LaunchData(ExternalEntity("e", ""), "learner", ExternalEntity("7", ""), None)
    return provisioning.provision_launch(lms.platform, launch_data).course


def test_same_context_id_in_two_deployments_gives_two_courses(two_deployments, launch_tool):
    replay_launches(launch_tool, CASE)
    biology, law = LinkedCourse.objects.order_by("deployment_id")
    assert (biology.course.title, law.course.title) == ("Biology", "Law")
    assert request_report("t", law.course_id).json()["learners_enrolled"] == 0
    assert request_report("t", biology.course_id).status_code == 404


def test_summary_requires_deployment_for_shared_context_id(lms, two_deployments, launch_tool):
    replay_launches(launch_tool, CASE)
    lms.platform.read_keys.create(name="portal", digest=tokens.hash_secret("lmsfer_read_x"))
    client = Client(headers={"Authorization": "Bearer lmsfer_read_x"})
    response = client.get("/api/v1/lms/summary/?course=7")
    assert (response.status_code, "ambiguous_course" in response.text) == (400, True)
    summary = client.get("/api/v1/lms/summary/?course=7&deployment=1").json()
    assert summary["learners_enrolled"] == 1


def test_embed_token_shares_course_with_first_deployment(lms, two_deployments, launch_tool):
    linked_course = provision_embedded_course(lms)
    replay_launches(launch_tool, CASE)
    assert LinkedCourse.objects.get(deployment_id="1") == linked_course
    assert provision_embedded_course(lms) == linked_course


def test_migration_assigns_only_deployment(lms, site_fixture, launch_tool):
    assert migrate_course(lms, site_fixture).deployment_id == "1"
    Registration.objects.update(deployment_ids=["1", "2"])
    replay_launches(launch_tool, {"launches": CASE["launches"][::-1]})
    assert LinkedCourse.objects.get(deployment_id="1").course == site_fixture.course
    assert site_fixture.learner.enrolment.consents.get().withdrawn_at is None


def test_migrated_course_of_two_deployments_is_separated(
    lms, two_deployments, site_fixture, launch_tool
):
    migrate_course(lms, site_fixture)
    replay_launches(launch_tool, {"launches": CASE["launches"][::-1]})
    report = request_report("t", site_fixture.course.pk).json()
    assert {row["name"] for row in report["learners"]} == {"classmate", "newcomer"}
    assert LinkedCourse.objects.get(deployment_id="1").course.enrolments.get().person.name == (
        "Name of s"
    )


def test_migration_treats_globally_unique_id_as_unmixed(lms, two_deployments, site_fixture):
    assert migrate_course(lms, site_fixture, CANVAS.context_id).deployment_id == ""
