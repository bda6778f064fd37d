"""Parsing of LTI message claims."""

from collections.abc import Mapping
from typing import Any

from lms_fer.lms.services.lti.roles import RoleSet
from lms_fer.lms.services.provisioning import ExternalEntity, LaunchData

CLAIM_PREFIX = "https://purl.imsglobal.org/spec/lti/claim/"
DEEP_LINKING_CLAIM = "https://purl.imsglobal.org/spec/lti-dl/claim/deep_linking_settings"
ROSTER_CLAIM = "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice"
REPORT_CUSTOM_PARAMETERS = {"lms_fer_view": "report"}
# Open edX sends no resource link title, but returns the custom parameters of a deep link.
TITLE_CUSTOM_PARAMETER = "lms_fer_title"


def get_object_claim(claims: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return `claims[name]` if it is a JSON object, and otherwise an empty dict."""
    claim_value = claims.get(name)
    return claim_value if isinstance(claim_value, dict) else {}


def parse_roles(claims: Mapping[str, Any]) -> RoleSet:
    return RoleSet.from_claim(claims.get(CLAIM_PREFIX + "roles"))


def parse_person(claims: Mapping[str, Any], id_field: str) -> ExternalEntity:
    full_name = claims.get("name") or " ".join(
        str(claims.get(field) or "") for field in ("given_name", "family_name")
    )
    return ExternalEntity.from_claims("person", claims.get(id_field), full_name)


def parse_resource_link(claims: Mapping[str, Any]) -> ExternalEntity:
    resource_link = get_object_claim(claims, CLAIM_PREFIX + "resource_link")
    custom_parameters = get_object_claim(claims, CLAIM_PREFIX + "custom")
    title = resource_link.get("title") or custom_parameters.get(TITLE_CUSTOM_PARAMETER)
    return ExternalEntity.from_claims("activity", resource_link.get("id"), title)


def parse_launch_data(claims: Mapping[str, Any]) -> LaunchData:
    """Parse the `claims` of a resource link request. `activity` is None for a report link."""
    context_claim = get_object_claim(claims, CLAIM_PREFIX + "context")
    person = parse_person(claims, "sub")
    course = ExternalEntity.from_claims(
        "course (context)",
        context_claim.get("id"),
        context_claim.get("title") or context_claim.get("label"),
    )
    custom_parameters = get_object_claim(claims, CLAIM_PREFIX + "custom")
    is_report_link = REPORT_CUSTOM_PARAMETERS.items() <= custom_parameters.items()
    activity = None if is_report_link else parse_resource_link(claims)
    role_set = parse_roles(claims)
    return LaunchData(
        person,
        role_set.course_role,
        course,
        activity,
        deployment_id=claims[CLAIM_PREFIX + "deployment_id"],
        is_test_user=role_set.is_test_user,
    )
