"""Webhook and xAPI payloads for a finished session or an alert."""

import json
import uuid
from datetime import datetime
from typing import Any
from urllib.parse import quote

from lms_fer.capture.models import Session
from lms_fer.lms.models import Delivery, Endpoint
from lms_fer.lms.services import provisioning
from lms_fer.reports.api.serializers import StatsSerializer
from lms_fer.reports.models import SessionRollup
from lms_fer.reports.services import statistics
from lms_fer.reports.services.lessons.locator import LessonLocator

XAPI_NAMESPACE = "urn:lms-fer:"
EXPERIENCED_VERB = {
    "id": "http://adlnet.gov/expapi/verbs/experienced",
    "display": {"en": "experienced"},
}
DROPPED_VERB = {
    "id": XAPI_NAMESPACE + "dropped",
    "display": {"en": "had a drop in estimated engagement in"},
}
VOIDED_VERB = {"id": "http://adlnet.gov/expapi/verbs/voided", "display": {"en": "voided"}}
ALERT_FIELDS = (
    "engagement",
    "usual",
    "coverage",
    "learners",
    "start_seconds",
    "end_seconds",
    "reason",
)


class BodyBuilder:
    """Builds the bodies of one delivery run, which share one lesson alignment per activity."""

    def __init__(self) -> None:
        self.locator = LessonLocator()

    def build_body(self, delivery: Delivery) -> str:
        event = self.build_event(delivery)
        if delivery.endpoint.kind == Endpoint.Kind.XAPI:
            return json.dumps(build_xapi_statement(delivery, event))
        return json.dumps(event)

    def build_event(self, delivery: Delivery) -> dict[str, Any]:
        if alert := delivery.alert:
            event_type = "alert.learner" if alert.session else "alert.class"
            session, activity, start, end = alert.session, alert.activity, alert.start, alert.end
            metrics = {name: getattr(alert, name) for name in ALERT_FIELDS}
        else:
            event_type = "session.summary"
            session = Session.objects.get(deliveries=delivery)
            activity = session.activity
            # A session has no rollup once the learner has marked all of it as misread.
            rollup = SessionRollup.objects.filter(session=session).first()
            start, end = (rollup.start, rollup.end) if rollup else (session.started_at,) * 2
            metrics = {"revision": delivery.revision, **self.build_session_metrics(rollup)}
        return {
            "type": event_type,
            "timestamp": end.isoformat(),
            "data": {
                "issuer": delivery.endpoint.platform.issuer,
                "deployment": activity.course.link.deployment_id or None,
                "learner": session and session.learner.link.subject,
                "course": activity.course.link.external_id,
                "activity": activity.link.external_id if hasattr(activity, "link") else None,
                "activity_title": activity.title,
                "session": session and str(session.pk),
                "started_at": start.isoformat(),
                **metrics,
            },
        }

    def build_session_metrics(self, rollup: SessionRollup | None) -> dict[str, Any]:
        stats = statistics.compute_session_stats(rollup) if rollup else statistics.EMPTY_STATS
        start_seconds, end_seconds = self.locator.locate_rollup(rollup) if rollup else (None, None)
        lesson_range = {"start_seconds": start_seconds, "end_seconds": end_seconds}
        return {**StatsSerializer({"stats": stats}).data, **lesson_range}


def build_course_key(delivery: Delivery, event_data: dict[str, Any]) -> str:
    """Return the course id, with `@` and the deployment id if an older course has the same id."""
    oldest_course = provisioning.find_course(delivery.endpoint.platform, event_data["course"], "")
    if oldest_course and (oldest_course.deployment_id or None) != event_data["deployment"]:
        return f"{event_data['course']}@{event_data['deployment']}"
    return event_data["course"]


def build_voiding_statement(statement_id: str, actor: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": str(uuid.uuid5(uuid.UUID(statement_id), "voided")),
        "actor": actor,
        "verb": VOIDED_VERB,
        "object": {"objectType": "StatementRef", "id": statement_id},
    }


def build_xapi_statement(delivery: Delivery, event: dict[str, Any]) -> dict[str, Any]:
    event_data = event["data"]
    course_key = build_course_key(delivery, event_data)
    account = {
        "homePage": event_data["issuer"],
        "name": event_data["learner"] or f"course:{course_key}",
    }
    activity_path = "/".join(
        quote(segment, safe="")
        for segment in (
            course_key,
            event_data["activity"] or event_data["activity_title"],
        )
    )
    started_at = datetime.fromisoformat(event_data["started_at"])
    duration = datetime.fromisoformat(event["timestamp"]) - started_at
    return {
        "id": str(delivery.pk),
        "timestamp": event["timestamp"],
        "actor": {"objectType": "Agent" if event_data["learner"] else "Group", "account": account},
        "verb": DROPPED_VERB if delivery.alert else EXPERIENCED_VERB,
        "object": {
            "objectType": "Activity",
            "id": f"{event_data['issuer'].rstrip('/')}/lms-fer/{activity_path}",
            "definition": {"name": {"und": event_data["activity_title"]}},
        },
        # Omits score, success and completion, which a record store could treat as a grade.
        "result": {
            "duration": f"PT{duration.total_seconds():.0f}S",
            "extensions": {XAPI_NAMESPACE + event["type"]: event_data},
        },
    }
