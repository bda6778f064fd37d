"""Tests the roles that result from each LMS's launches and rosters."""

from datetime import timedelta

import pytest
from django.utils import timezone

from lms_fer.courses.models import Activity, AuditEvent, Enrolment
from lms_fer.lms.services.lti import roster
from lms_fer.lms.services.lti.roles import RoleSet
from lms_fer.lms.services.memberships import INSTRUCTOR_LAUNCH_VALIDITY
from tests.lms.test_launch import get_field_value
from tests.support import lms_profiles
from tests.support.fake_lms import CLAIM_PREFIX
from tests.support.lms_profiles import LEARNER, LIS, PROFILES
from tests.support.lti_cases import (
    get_roles_by_subject,
    load_case,
    replay_launches,
    request_report,
    sync_roster_now,
)

MOODLE_USERS = {"t": "instructor", "ta": "non_editing_teacher", "m": "manager", "s": "student"}
MOODLE_ROLES = {"t": "instructor", "ta": "instructor", "m": "instructor", "s": "learner"}


@pytest.fixture
def moodle(lms, launch_tool):
    lms.profile = lms_profiles.MOODLE
    lms.set_roster(**MOODLE_USERS)
    for user_id, role in MOODLE_USERS.items():
        launch_tool(user_id=user_id, hint=role)
    sync_roster_now()
    return lms


@pytest.mark.parametrize(
    ("profile_name", "instructor_roles", "learner_roles", "other_roles"),
    [
        ("moodle", ["non_editing_teacher", "manager"], [], []),
        ("canvas", ["assistant"], [], ["test_student", "designer", "observer", "account_admin"]),
        ("sakai", [], [], []),
        ("open_edx", ["staff", "global_staff"], ["Community TA"], []),
    ],
)
def test_launch_and_roster_agree_on_each_lms_role(
    lms, launch_tool, profile_name, instructor_roles, learner_roles, other_roles
):
    lms.profile = PROFILES[profile_name]
    expected_roles = dict.fromkeys(["instructor", *instructor_roles], "instructor")
    expected_roles |= dict.fromkeys(["student", *learner_roles], "learner")
    lms_roles = [*expected_roles, *other_roles]
    lms.set_roster(**{role: role for role in lms_roles})
    for role in lms_roles:
        assert launch_tool(user_id=role, hint=role).status_code == 200
    assert get_roles_by_subject() == expected_roles
    for _ in range(2):
        assert sync_roster_now().roster_error == ""
        assert get_roles_by_subject() == expected_roles


@pytest.mark.parametrize(
    ("case_name", "instructors"),
    [("moodle-non-editing-teacher", ["t", "ta", "manager"]), ("sakai-roles", ["t"])],
)
def test_instructors_keep_report_of_one_learner_after_sync(
    lms, launch_tool, case_name, instructors
):
    case = load_case(case_name)
    replay_launches(launch_tool, case)
    lms.members = case["roster"]["members"]
    assert sync_roster_now().roster_error == ""
    for subject in instructors:
        assert request_report(subject).json()["learners_enrolled"] == 1


def test_canvas_test_student_is_not_counted(lms, launch_tool):
    launch_tool(user_id="test")  # as an earlier version stored it
    lms.members = load_case("canvas-test-student")["roster"]["members"]
    sync_roster_now()
    assert get_roles_by_subject() == {"s": "learner"}
    response = launch_tool({CLAIM_PREFIX + "roles": lms.members[1]["roles"]}, user_id="test")
    assert "You are in the student view" in response.text
    assert get_roles_by_subject() == {"s": "learner"}


@pytest.mark.parametrize("user_id", ["t", "m"])
def test_switching_role_to_student_keeps_instructor(moodle, launch_tool, user_id):
    response = launch_tool(user_id=user_id, hint="switched_to_student")
    assert "You are in the student view" in response.text
    assert get_roles_by_subject() == MOODLE_ROLES
    roster.sync_due_rosters()
    assert get_roles_by_subject() == MOODLE_ROLES


@pytest.mark.parametrize("user_id", ["t", "ta", "m"])
def test_launch_of_demoted_instructor_triggers_immediate_sync(moodle, launch_tool, user_id):
    moodle.set_roster(**MOODLE_USERS | {user_id: "student"})
    launch_tool(user_id=user_id)
    roster.sync_due_rosters()
    assert get_roles_by_subject() == MOODLE_ROLES | {user_id: "learner"}


def test_roster_alone_demotes_and_removes_listed_instructors(moodle):
    moodle.set_roster(t="student", s="student")
    sync_roster_now()
    assert get_roles_by_subject() == {"t": "learner", "m": "instructor", "s": "learner"}
    assert request_report("ta").status_code == 404


def test_instructor_known_only_from_launch_expires_unless_relaunched(moodle, launch_tool):
    expiry_times = dict(
        Enrolment.objects.exclude(confirmed_until=None).values_list(
            "person__link__subject", "confirmed_until"
        )
    )
    assert set(expiry_times) == {"ta", "m"}
    assert max(expiry_times.values()) <= timezone.now() + INSTRUCTOR_LAUNCH_VALIDITY
    Enrolment.objects.exclude(confirmed_until=None).update(
        confirmed_until=timezone.now() - timedelta(minutes=1)
    )
    assert request_report("m").status_code == 404
    launch_tool(user_id="m", hint="manager")
    assert request_report("m").status_code == 200


def test_audit_log_records_each_role_change_once(moodle, site_fixture):
    moodle.set_roster(t="student", s="student")
    sync_roster_now()
    sync_roster_now()
    events = AuditEvent.objects.filter(actor_name=moodle.url)
    assert sorted(events.values_list("person__link__subject", "change")) == [
        ("m", "enrolled"),
        ("s", "enrolled"),
        ("t", "enrolled"),
        ("t", "role_changed"),
        ("ta", "enrolled"),
        ("ta", "removed"),
    ]
    assert "enrolled Name of ta as" in site_fixture.admin.browser.get("/console/audit/").text


def test_designers_and_admins_add_tool_without_seeing_reports(launch_tool):
    for roles in load_case("roles")["deep_linking_roles"]:
        claims = {CLAIM_PREFIX + "roles": roles}
        assert get_field_value(launch_tool(claims, hint="choose"), "choice")
        launch_tool(claims)
        assert request_report("u1").status_code == 404


def test_sub_roles_launch_as_instructor_and_learner(launch_tool):
    for index, roles in enumerate(load_case("roles")["launch_roles"]):
        launch_tool({CLAIM_PREFIX + "roles": roles}, user_id=f"u{index}")
    assert get_roles_by_subject() == {"u0": "instructor", "u1": "learner"}


@pytest.mark.parametrize(
    ("claim", "expected_role"),
    [
        ([LIS + "membership/Learner#Instructor"], "learner"),
        ([LIS + "membership/instructor#TeachingAssistant"], "instructor"),
        ([LIS + "membership/TeachingAssistant#Grader"], "instructor"),
        ([LIS + "membership/Mentor#Tutor"], None),
        ([LIS + "membership#Member", LIS + "membership#Manager"], None),
        (["urn:lti:role:ims/lis/Learner/GuestLearner"], "learner"),
        (["urn:lti:instrole:ims/lis/Instructor"], None),
        (["https://other.example/roles#Instructor"], None),
        ([f"Student, {LEARNER}"], "learner"),
        (LEARNER, "learner"),
        ([None, 7, {"Instructor": 1}], None),
    ],
)
def test_role_claim_forms_map_to_course_role(claim, expected_role):
    assert RoleSet.from_claim(claim).course_role == expected_role


def test_open_edx_activity_has_deep_linking_title(lms, launch_tool, client):
    case = load_case("open-edx")
    selection_token = get_field_value(launch_tool(hint="choose"), "choice")
    form = {"choice": selection_token, "add": "capture", "title": case["deep_linking_title"]}
    response_token = get_field_value(client.post("/lti/choose/", form), "JWT")
    (link_item,) = lms.create_consumer().check_and_decode_deep_linking_token(response_token)
    lms.custom_parameters = link_item["custom"]
    launch_tool({CLAIM_PREFIX + "resource_link": case["resource_link"]})
    assert Activity.objects.get(link__isnull=False).title == "Week 3: Cells"


def test_open_edx_outer_origin_is_frame_ancestor_once_added(lms, site_fixture, launch_tool):
    origins = load_case("open-edx")["frames"][:2]
    form = {"origins": "\n".join([lms.url, *origins])}
    site_fixture.admin.browser.post(f"/console/lms/{lms.platform.pk}/", form)
    policy = launch_tool()["Content-Security-Policy"]
    assert set(origins) < set(policy.partition("frame-ancestors")[2].partition(";")[0].split())


def test_link_without_any_title_is_not_named_by_its_id(launch_tool):
    for link_id in ("lms.example.edu-1", "lms.example.edu-2", "lms.example.edu-1"):
        launch_tool(
            {CLAIM_PREFIX + "resource_link": {"id": link_id}, CLAIM_PREFIX + "custom": None}
        )
    titles = Activity.objects.filter(link__isnull=False).values_list("title", flat=True)
    assert list(titles) == ["Untitled activity", "Untitled activity (2)"]
