"""Validation of embed tokens: JWTs that a site signs with its secret to authenticate a user."""

import dataclasses
import time
from typing import Any

import jwt
from django.db import transaction

from lms_fer.courses.models import Enrolment, Person, Role, Site
from lms_fer.exceptions import RequestError
from lms_fer.lms.models import Platform
from lms_fer.lms.services import confirmations, jwt_validation, provisioning, sign_ins
from lms_fer.lms.services.provisioning import (
    ExternalEntity,
    LaunchData,
    LaunchResult,
    parse_external_id,
)

MAX_TOKEN_LIFETIME_SECONDS = 15 * 60


@dataclasses.dataclass(frozen=True)
class EmbedToken:
    platform: Platform
    launch_data: LaunchData
    groups: confirmations.GroupMembership | None
    # Link keys for the sign-in: one for the `sid` claim, or none.
    link_keys: list[str]

    def find_person(self) -> Person | None:
        return Person.objects.filter(
            link__platform=self.platform, link__subject=self.launch_data.person.id
        ).first()


def find_platform(token: str) -> Platform:
    """Return the platform that the unverified `iss` claim of `token` names."""
    _, unverified_claims = jwt_validation.decode_unverified_token(token)
    issuer = parse_external_id("site (iss)", unverified_claims.get("iss"))
    platform = Platform.objects.filter(issuer=issuer).first()
    if platform is None:
        raise RequestError(
            400, "unknown_issuer", f"No site is registered with the issuer {issuer}."
        )
    return platform


def verify_site_token(token: str, platform: Platform, audience: str) -> dict[str, Any]:
    """Verify the signature, `audience` and lifetime of `token`, and return its claims."""
    claims = jwt_validation.verify_token(
        token,
        jwt.Key.load(platform.embed_secret, "HS256"),
        required_claims=["exp"],
        audience=audience,
    )
    lifetime_seconds = float(claims["exp"]) - time.time()
    if lifetime_seconds > MAX_TOKEN_LIFETIME_SECONDS + jwt_validation.CLOCK_LEEWAY_SECONDS:
        detail = (
            f"The token's exp is {lifetime_seconds:.0f} s in the future; "
            f"the maximum is {MAX_TOKEN_LIFETIME_SECONDS} s."
        )
        raise RequestError(400, "long_lived", detail)
    return claims


def validate_embed_token(token: str, origin: str) -> EmbedToken:
    """Validate the embed JWT `token`, which was sent from `origin`."""
    embed_token = parse_embed_token(token)
    platform = embed_token.platform
    # Prevents login CSRF: `origin` must be in the `platform.origins` allowlist.
    if origin not in platform.origins:
        detail = f"The request's origin {origin!r} is not a registered origin of {platform.issuer}."
        raise RequestError(403, "wrong_origin", detail)
    return embed_token


def parse_embed_token(token: str) -> EmbedToken:
    """Verify and parse the embed JWT `token`. The caller must prevent login CSRF."""
    platform = find_platform(token)
    claims = verify_site_token(token, platform, "lms-fer")
    role = confirmations.parse_role(claims.get("role", Role.LEARNER))
    person = ExternalEntity.from_claims("person (sub)", claims.get("sub"), claims.get("name"))
    course = ExternalEntity.from_claims("course", claims.get("course"), claims.get("course_title"))
    link_keys = []
    if "sid" in claims:
        lms_session_id = parse_external_id("session (sid)", claims["sid"])
        link_keys.append(sign_ins.build_lms_session_key(platform, lms_session_id))
    return EmbedToken(
        platform,
        LaunchData(person, role, course, parse_activity(claims, platform, course)),
        confirmations.GroupMembership.from_claims(claims),
        link_keys,
    )


def parse_activity(
    claims: dict[str, Any], platform: Platform, course: ExternalEntity
) -> ExternalEntity | None:
    """Return the activity in `claims`, or None if there is none or it is a link to the report."""
    if "activity" not in claims:
        return None
    activity = ExternalEntity.from_claims(
        "activity", claims["activity"], claims.get("activity_title")
    )
    linked_courses = platform.courses.filter(external_id=course.id)
    if any(activity.id in link.report_link_ids for link in linked_courses):
        return None
    section = ExternalEntity.from_claims("activity", activity.id, claims.get("activity_section"))
    return dataclasses.replace(activity, section=section.title)


@transaction.atomic
def provision_embed_token(embed_token: EmbedToken) -> LaunchResult:
    """Provision the launch in `embed_token`, and confirm its enrollment."""
    launch_result = provisioning.provision_launch(embed_token.platform, embed_token.launch_data)
    enrollment = Enrolment.objects.get(
        person=launch_result.person, course=launch_result.course.course_id
    )
    if not launch_result.is_student_view:
        confirmations.confirm_enrollment(enrollment, embed_token.groups, Site.get_current())
    return launch_result
