"""What each LMS sends in a launch and a roster, from its source code."""

from collections.abc import Callable
from typing import NamedTuple

from lti_consumer.lti_1p3.constants import LTI_1P3_CONTEXT_ROLE_MAP, LTI_1P3_ROLE_MAP

LIS = "http://purl.imsglobal.org/vocab/lis/v2/"
INSTRUCTOR = LIS + "membership#Instructor"
LEARNER = LIS + "membership#Learner"
ASSISTANT = LIS + "membership/Instructor#TeachingAssistant"
DESIGNER = LIS + "membership#ContentDeveloper"
MENTOR = LIS + "membership#Mentor"
INSTITUTION_ADMIN = LIS + "institution/person#Administrator"
INSTITUTION_INSTRUCTOR = LIS + "institution/person#Instructor"
INSTITUTION_STUDENT = LIS + "institution/person#Student"
SYSTEM_USER = LIS + "system/person#User"
TEST_USER = "http://purl.imsglobal.org/vocab/lti/system/person#TestUser"


class LMSProfile(NamedTuple):
    context_id: str
    launch_roles: dict[str, list[str]]  # by the LMS's own role name
    roster_roles: dict[str, list[str]]  # omits the roles that the roster does not list
    build_link_header: Callable[[str, str], str]  # from the current and the next page's URL
    has_link_title: bool = True


def build_next_link(current_url, next_url):
    return f'<{next_url}>; rel="next"'


def build_canvas_links(current_url, next_url):
    first_url = current_url.partition("?")[0]
    return f'<{current_url}>; rel="current",<{next_url}>; rel="next",<{first_url}>; rel="first"'


# lti_get_ims_role checks mod/lti:manage for a launch, but moodle/course:manageactivities for a
# roster, which lists only enrolled users.
MOODLE = LMSProfile(
    context_id="2",
    launch_roles={
        "instructor": [INSTRUCTOR],
        "non_editing_teacher": [INSTRUCTOR],
        "manager": [INSTRUCTOR],
        "switched_to_student": [LEARNER],
        "student": [LEARNER],
    },
    roster_roles={
        "instructor": ["Instructor"],
        "non_editing_teacher": ["Learner"],
        "student": ["Learner"],
    },
    build_link_header=build_next_link,
)

# LIS_V2_LTI_ADVANTAGE_ROLE_MAP. A launch also has the user's institution and system roles.
CANVAS = LMSProfile(
    context_id="4dde05e8ca1973bcca9bffc13e1548820eee93a3",
    launch_roles={
        "instructor": [INSTITUTION_INSTRUCTOR, INSTRUCTOR, SYSTEM_USER],
        "assistant": [INSTITUTION_INSTRUCTOR, INSTRUCTOR, ASSISTANT, SYSTEM_USER],
        "student": [INSTITUTION_STUDENT, LEARNER, SYSTEM_USER],
        "test_student": [INSTITUTION_STUDENT, LEARNER, SYSTEM_USER, TEST_USER],
        "designer": [INSTITUTION_INSTRUCTOR, DESIGNER, SYSTEM_USER],
        "observer": [MENTOR, SYSTEM_USER],
        "account_admin": [INSTITUTION_ADMIN, SYSTEM_USER],
    },
    roster_roles={
        "instructor": [INSTRUCTOR],
        "assistant": [ASSISTANT, INSTRUCTOR],
        "student": [LEARNER],
        "test_student": [LEARNER, TEST_USER],
        "designer": [DESIGNER],
        "observer": [MENTOR],
    },
    build_link_header=build_canvas_links,
)

# handleNamesAndRoles adds the comma-separated result of mapOutboundRole as one array item.
SAKAI = LMSProfile(
    context_id="92e7ddf2-1c60-486c-97ae-bc2ffbde8e67",
    launch_roles={"instructor": [INSTRUCTOR], "student": [LEARNER]},
    roster_roles={"instructor": [f"Instructor,{INSTRUCTOR}"], "student": [f"Learner,{LEARNER}"]},
    build_link_header=build_next_link,
)

OPEN_EDX = LMSProfile(
    context_id="course-v1:X+1",
    launch_roles=LTI_1P3_ROLE_MAP,
    roster_roles=LTI_1P3_CONTEXT_ROLE_MAP,
    build_link_header=build_next_link,
    has_link_title=False,
)

PROFILES = {"moodle": MOODLE, "canvas": CANVAS, "sakai": SAKAI, "open_edx": OPEN_EDX}
