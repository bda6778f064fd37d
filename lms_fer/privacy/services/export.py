"""Export of a learner's personal data as JSON."""

import json
from collections.abc import Iterator
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import F
from django.forms import model_to_dict

from lms_fer.capture.api.serializers import ObservationSerializer
from lms_fer.capture.models import SelfReport
from lms_fer.capture.services import assessments
from lms_fer.capture.services.snapshot_columns import ColumnLoader
from lms_fer.courses.models import Consent, Person
from lms_fer.courses.services import audit
from lms_fer.courses.services.oidc import identities
from lms_fer.early_warning.api.serializers import EntryDetailSerializer
from lms_fer.lessons.models import PlaybackConsent
from lms_fer.privacy.services import consent_history
from lms_fer.research.models import ResearchConsent, ResearchNotice

ALERT_FIELDS = ("start", "end", "engagement", "usual", "start_seconds", "end_seconds", "reason")
OBSERVATION_FIELDS = (*ObservationSerializer.Meta.fields, "measures", "baseline")


def encode_json(value: Any) -> str:
    return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False)


def serialize_consent(record: consent_history.ConsentRecord) -> dict[str, Any]:
    return {
        "version": record.consent.version,
        "given_at": record.consent.given_at,
        "withdrawn_at": record.consent.withdrawn_at,
        "course": record.consent.enrolment.course_id,
        "is_active": record.is_active,
        "ended_at": record.ended_at,
        "notice": record.notice and model_to_dict(record.notice, consent_history.NOTICE_FIELDS),
    }


def stream_personal_data(person: Person) -> Iterator[str]:
    """Yield the data of `person` as JSON chunks, loading one session's observations at a time."""
    assessments.refresh_assessments(person.sessions.all())
    document = {
        "person": {"username": person.username, "name": person.name, "email": person.email},
        "enrolments": list(
            person.enrolments.values("course", "role", "group_ids", title=F("course__title"))
        ),
        "preferences": {
            "nudges": person.wants_nudges,
            "digest": person.wants_digest,
            "department_digest": person.wants_department_digest,
        },
        "lms_id": Person.objects.filter(pk=person.pk).values_list("link__subject", flat=True).get(),
        **identities.export_sign_in_data(person),
        "lms_memberships": list(
            person.memberships.values("course__course", "roster_role", "instructor_until")
        ),
        "looks": list(
            audit.get_events_for_learner(person).values("at", "actor_name", "action", "course")
        ),
        "self_reports": list(
            SelfReport.objects.filter(session__learner=person).values("session", "at", "feeling")
        ),
        "alerts": list(
            person.sessions.filter(alerts__isnull=False).values(
                session=F("id"),
                **{field_name: F(f"alerts__{field_name}") for field_name in ALERT_FIELDS},
            )
        ),
        "consents": [
            {**serialize_consent(record), "covers_playback": record.consent.covers_playback}
            for record in consent_history.get_consent_records(Consent, person)
        ],
        "playback_consents": list(
            map(serialize_consent, consent_history.get_consent_records(PlaybackConsent, person))
        ),
        "research_consents": [
            {
                **serialize_consent(record),
                "notice": model_to_dict(record.consent.notice, ResearchNotice.PUBLIC_FIELDS),
            }
            for record in consent_history.get_consent_records(ResearchConsent, person)
        ],
        "playback": list(
            person.playback_spans.order_by("started_at").values(
                "activity", "started_at", "start_seconds", "end_seconds"
            )
        ),
        "confusion_signals": list(
            person.confusion_signals.order_by("at").values("activity", "at", "position")
        ),
        "finding_notes": list(
            person.finding_notes.values("text", "created_at", activity=F("review__activity"))
        ),
        "check_answers": list(
            person.check_answers.order_by("answered_at").values(
                "option_index",
                "answered_at",
                **{
                    field_name: F(f"quick_check__{field_name}")
                    for field_name in ("activity", "question", "options")
                },
            )
        ),
        "received_messages": list(
            person.received_messages.values(
                "course", "subject", "body", "sent_at", "read_at", sender_name=F("sender__name")
            )
        ),
        "sent_messages": list(person.sent_messages.values("course", "subject", "body", "sent_at")),
        "emails": list(
            person.mails.order_by("pk").values("kind", "subject", "created_at", "status")
        ),
        "answers": list(
            person.answers.order_by("question").values(
                "question",
                "text",
                "confirmed_at",
                "reading",
                **{
                    field_name: F(f"question__{field_name}")
                    for field_name in ("course", "kind", "prompt")
                },
            )
        ),
        "early_warnings": EntryDetailSerializer(
            person.early_warnings.select_related("gradebook", "learner"), many=True
        ).data,
    }
    yield encode_json(document).removesuffix("}") + ', "sessions": ['
    session_rows = person.sessions.order_by("started_at").values(
        "id",
        "activity",
        "started_at",
        "ended_at",
        "end_reason",
        "is_off_page",
        course=F("activity__course"),
    )
    loader = ColumnLoader(OBSERVATION_FIELDS)
    for index, session in enumerate(session_rows):
        # Plain values are much faster than model instances and a serializer.
        columns = loader.load_columns(session=session["id"])
        columns["captured_at"] = [
            time.isoformat().replace("+00:00", "Z") for time in columns["captured_at"]
        ]
        rows = zip(*columns.values(), strict=True)
        observations = [dict(zip(columns, row, strict=True)) for row in rows]
        yield ("," if index else "") + encode_json({**session, "observations": observations})
    yield "]}"
