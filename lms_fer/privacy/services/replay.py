"""Applies the revocation log's entries that a restored database lacks."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction

from lms_fer.capture.models import Session
from lms_fer.capture.services import consent, feedback, sessions
from lms_fer.courses.models import Consent, Course, Enrolment, Pairing, Person, Site, Token
from lms_fer.courses.services import accounts, policy
from lms_fer.courses.services.tokens import hash_secret
from lms_fer.early_warning.models import Gradebook
from lms_fer.handwriting.models import Question
from lms_fer.handwriting.services import answer_cells
from lms_fer.lessons.models import PlaybackConsent
from lms_fer.lessons.services import replay as lesson_replay
from lms_fer.lms.models import Endpoint, Platform, ReadKey, Registration, generate_secret
from lms_fer.privacy.services import access_replay, erasure, retention
from lms_fer.reports.models import FindingNote
from lms_fer.reports.services.totals import publication
from lms_fer.research.services import consent as research_consent
from lms_fer.revocations.models import Revocation, RevocationKind
from lms_fer.revocations.services import log as revocation_log
from lms_fer_ml.errors import InputError

# The audit log's name for the author of a repeated change.
ACTOR_NAME: Any = "Restore"


def apply_pending_revocations() -> int:
    """Apply, oldest first, each log entry that has no Revocation row. Return their count."""
    applied_ids = set(Revocation.objects.values_list("pk", flat=True))
    pending_entries = [
        entry
        for entry in revocation_log.read_own_entries().values()
        if entry.pk not in applied_ids and entry.kind != RevocationKind.BACKUP
    ]
    if not pending_entries:
        return 0
    person_ids_by_key = {
        key: person.pk
        for person in Person.objects.select_related("link__platform").iterator()
        for key in revocation_log.get_person_keys(person)
    }
    for entry in sorted(pending_entries, key=lambda entry: entry.at):
        with transaction.atomic(), revocation_log.suspend_recording():
            if "person" in entry.arguments:
                person_ids = [person_ids_by_key.get(key) for key in entry.arguments["person"]]
                for person in Person.objects.filter(pk__in=list(filter(None, person_ids))):
                    apply_person_entry(entry, person)
            else:
                apply_site_entry(entry)
            entry.save()
    return len(pending_entries)


def apply_person_entry(entry: Revocation, person: Person) -> None:
    enrollments = person.enrolments.filter(course=entry.arguments.get("course_id"))
    match entry.kind:
        case RevocationKind.ERASURE:
            erasure.erase_personal_data(person)
        case RevocationKind.WITHDRAWAL:
            for enrollment in enrollments:
                apply_withdrawal(entry, enrollment)
        case RevocationKind.RESEARCH_WITHDRAWAL:
            for enrollment in enrollments:
                research_consent.withdraw_consent(enrollment, entry.at)
        case RevocationKind.ENROLLMENT_ENDED:
            enrollments.filter(role=entry.arguments["role"]).update(is_active=False)
        case RevocationKind.ACCOUNT_CLOSED | RevocationKind.ACCOUNT_REOPENED:
            is_active = entry.kind == RevocationKind.ACCOUNT_REOPENED
            accounts.set_account_active(ACTOR_NAME, person, is_active)
        case RevocationKind.ADMIN_REVOKED:
            role = entry.arguments.get("role", "admin")
            accounts.set_site_role(ACTOR_NAME, person, role, is_granted=False)
        case RevocationKind.PASSWORD_CHANGED:
            person.set_unusable_password()
            person.save(update_fields=["password"])
        case _:
            if not access_replay.apply_person_entry(ACTOR_NAME, entry, person):
                raise UnknownKindError(entry)


def apply_withdrawal(entry: Revocation, enrollment: Enrolment) -> None:
    consent_model = PlaybackConsent if entry.arguments.get("playback_only") else Consent
    active_consents = consent_model.objects.filter(enrolment=enrollment, withdrawn_at=None)
    active_consents.update(withdrawn_at=entry.at)
    if consent_model is Consent:
        sessions.terminate_sessions(
            enrollment.person.sessions.filter(consent__enrolment=enrollment)
        )


def apply_site_entry(entry: Revocation) -> None:
    arguments = entry.arguments
    match entry.kind:
        case RevocationKind.TOKEN_REVOKED:
            Token.objects.filter(digest=arguments["digest"]).delete()
            # The revoked token may have come from one of these, which would issue another.
            Pairing.objects.exclude(person=None).delete()
        case RevocationKind.READ_KEY_REVOKED:
            ReadKey.objects.filter(digest=arguments["digest"]).delete()
        case RevocationKind.EMBED_SECRET_REVOKED:
            for platform in Platform.objects.all():
                if hash_secret(platform.embed_secret) == arguments["digest"]:
                    platform.embed_secret = generate_secret()
                    platform.save()
        case RevocationKind.ENDPOINT_REMOVED:
            for endpoint in Endpoint.objects.all():
                if hash_secret(endpoint.secret) == arguments["digest"]:
                    endpoint.delete()
        case RevocationKind.CLIENT_REMOVED:
            Registration.objects.filter(
                platform__issuer=arguments["issuer"], client_id=arguments["client_id"]
            ).delete()
        case RevocationKind.TOTALS_ONLY_ENABLED:
            for course in Course.objects.filter(pk=arguments["course_id"]):
                policy.update_policy(ACTOR_NAME, course, totals_only=True)
        case RevocationKind.RESEARCH_CLOSED:
            for course in Course.objects.filter(pk=arguments["course_id"]):
                research_consent.close_notice(ACTOR_NAME, course, entry.at)
        case RevocationKind.CELL_PUBLISHED:
            last_start = datetime.fromisoformat(arguments["last_start"])
            publication.withhold_inputs(arguments["activity_id"], last_start)
        case RevocationKind.ANSWERS_PUBLISHED:
            last_time = datetime.fromisoformat(arguments["last_time"])
            answer_cells.withhold_answers(arguments["question_id"], last_time)
        case RevocationKind.MISREAD_CHANGED:
            start, end = (datetime.fromisoformat(arguments[name]) for name in ("start", "end"))
            for session in Session.objects.filter(pk=arguments["session_id"]):
                feedback.mark_misread(session, start, end, arguments["misread"])
        case RevocationKind.GRADEBOOK_DELETED:
            Gradebook.objects.filter(
                course=arguments["course_id"], imported_at=arguments["imported_at"]
            ).delete()
        case RevocationKind.QUESTION_DELETED:
            Question.objects.filter(
                course=arguments["course_id"], posted_at=arguments["posted_at"]
            ).delete()
        case RevocationKind.NOTE_DELETED:
            FindingNote.objects.filter(
                review__activity=arguments["activity_id"], created_at=arguments["created_at"]
            ).delete()
        case RevocationKind.SITE_CHANGED:
            # What had expired by then stays deleted, even if the change extends the retention.
            cutoff_time = entry.at - timedelta(days=Site.get_current().retention_days)
            while retention.delete_expired_batches(cutoff_time):
                pass
            consent.update_site_settings(ACTOR_NAME, **arguments["values"])
        case _:
            if not (
                lesson_replay.apply_entry(entry)
                or access_replay.apply_site_entry(ACTOR_NAME, entry)
            ):
                raise UnknownKindError(entry)


class UnknownKindError(InputError):
    def __init__(self, entry: Revocation) -> None:
        super().__init__(f"Revocation kind {entry.kind!r} needs a newer version of lms-fer.")
