"""Parsing of the role lists in LTI launches and rosters."""

import dataclasses
import re
from typing import Any, Self

from lms_fer.courses.models import Role

# A context role is a LIS URI, an LTI 1.1 URN or a short name, with an optional sub-role.
CONTEXT_ROLE_PATTERN = re.compile(
    r"(?:https?://purl\.imsglobal\.org/vocab/lis/v2/membership[#/]|urn:lti:role:ims/lis/)?"
    r"(administrator|contentdeveloper|instructor|learner|manager|member|mentor|officer"
    r"|teachingassistant)(?:[#/](\w+))?"
)
PLATFORM_ADMIN_PATTERN = re.compile(
    r"(?:https?://purl\.imsglobal\.org/vocab/lis/v2/(?:institution/|system/)?person#"
    r"|urn:lti:(?:inst|sys)role:ims/lis/)(?:administrator|accountadmin|sysadmin)"
)
TEST_USER_PATTERN = re.compile(r"https?://purl\.imsglobal\.org/vocab/lti/system/person#testuser")
STAFF_ROLE_NAMES = {"instructor", "administrator"}


@dataclasses.dataclass(frozen=True)
class RoleSet:
    """The LTI roles of one user in one context. Names are lowercase."""

    principal_names: frozenset[str]  # context roles that have no sub-role
    all_names: frozenset[str]  # `principal_names`, and the principal role of each sub-role
    is_platform_admin: bool
    is_test_user: bool

    @classmethod
    def from_claim(cls, claim: Any) -> Self:
        """Parse `claim`, a string or a list. Sakai joins several roles with commas in one item."""
        items = claim if isinstance(claim, list) else [claim]
        uris = [uri.strip().lower() for item in items for uri in str(item).split(",")]
        matches = [match for uri in uris if (match := CONTEXT_ROLE_PATTERN.fullmatch(uri))]
        return cls(
            principal_names=frozenset(match[1] for match in matches if not match[2]),
            all_names=frozenset(match[1] for match in matches),
            is_platform_admin=any(PLATFORM_ADMIN_PATTERN.fullmatch(uri) for uri in uris),
            is_test_user=any(TEST_USER_PATTERN.fullmatch(uri) for uri in uris),
        )

    @property
    def is_recognized(self) -> bool:
        return bool(self.all_names) or self.is_test_user

    @property
    def course_role(self) -> Role | None:
        """The role in lms-fer. Institution and system roles grant none."""
        if self.is_test_user:
            return None
        if self.principal_names & STAFF_ROLE_NAMES:
            return Role.INSTRUCTOR
        # Learner takes precedence, because Open edX assigns TeachingAssistant to forum moderators.
        if "learner" in self.all_names:
            return Role.LEARNER
        if self.all_names & {*STAFF_ROLE_NAMES, "teachingassistant"}:
            return Role.INSTRUCTOR
        return None

    @property
    def can_add_content(self) -> bool:
        return (
            self.course_role == Role.INSTRUCTOR
            or "contentdeveloper" in self.all_names
            or self.is_platform_admin
        )
