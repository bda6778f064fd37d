"""Events that a site's server sends as signed tokens. docs/embedding.md lists them."""

from typing import Any

from django.db.models import QuerySet

from lms_fer.exceptions import RequestError
from lms_fer.lms.models import LinkedCourse, Platform
from lms_fer.lms.services import confirmations, embed, sign_ins
from lms_fer.lms.services.provisioning import parse_external_id

# Differs from an embed token's audience, so a token that a browser has seen is not an event.
EVENT_AUDIENCE = "lms-fer-events"


def find_courses(platform: Platform, claims: dict[str, Any]) -> QuerySet[LinkedCourse]:
    return platform.courses.filter(external_id=parse_external_id("course", claims.get("course")))


def handle_event(token: str) -> dict[str, Any]:
    """Verify `token`, apply its `event` claim, and return the JSON response body."""
    platform = embed.find_platform(token)
    claims = embed.verify_site_token(token, platform, EVENT_AUDIENCE)
    match claims.get("event"):
        case "logout":
            sign_ins.revoke_lms_session(
                platform,
                parse_external_id("person (sub)", claims.get("sub")),
                parse_external_id("session (sid)", claims.get("sid")),
            )
        case "capture_off":
            sign_ins.revoke_linked_sign_ins(
                [
                    sign_ins.build_course_key(link.course_id)
                    for link in find_courses(platform, claims)
                ]
            )
        case "list_courses":
            return {"courses": sorted(set(platform.courses.values_list("external_id", flat=True)))}
        case "list_members":
            subjects = {
                subject
                for link in find_courses(platform, claims)
                for subject in confirmations.get_linked_enrollments(link).values_list(
                    "person__link__subject", flat=True
                )
            }
            return {"members": sorted(subjects)}
        case "confirm_members":
            for link in find_courses(platform, claims):
                confirmations.confirm_members(link, claims.get("members"))
        case event:
            raise RequestError(400, "unknown_event", f"The event {event!r:.50} is not supported.")
    return {}
