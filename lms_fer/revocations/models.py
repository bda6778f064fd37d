import uuid

from django.db import models
from django.utils import timezone


class RevocationKind(models.TextChoices):
    """The comment on each kind names the arguments of `record_revocation`."""

    BACKUP = "backup"  # none; shows that the log covers the time since a backup
    ERASURE = "erasure"  # person
    WITHDRAWAL = "withdrawal"  # person, course_id, and optionally playback_only
    RESEARCH_WITHDRAWAL = "research_withdrawal"  # person, course_id
    RESEARCH_CLOSED = "research_closed"  # course_id
    ENROLLMENT_ENDED = "enrollment_ended"  # person, course_id, role (the role that ended)
    ACCOUNT_CLOSED = "account_closed"  # person
    ACCOUNT_REOPENED = "account_reopened"  # person
    ADMIN_REVOKED = "admin_revoked"  # person, and optionally another site-wide role
    PASSWORD_CHANGED = "password_changed"  # person
    TOKEN_REVOKED = "token_revoked"  # digest
    READ_KEY_REVOKED = "read_key_revoked"  # digest
    EMBED_SECRET_REVOKED = "embed_secret_revoked"  # digest
    ENDPOINT_REMOVED = "endpoint_removed"  # digest
    CLIENT_REMOVED = "client_removed"  # issuer, client_id
    SITE_CHANGED = "site_changed"  # values
    TOTALS_ONLY_ENABLED = "totals_only_enabled"  # course_id
    MANAGER_REMOVED = "manager_removed"  # person, department (its name)
    COURSE_UNASSIGNED = "course_unassigned"  # course_id, department
    DEPARTMENT_RENAMED = "department_renamed"  # department, name
    DEPARTMENT_DELETED = "department_deleted"  # department
    IDENTITY_UNLINKED = "identity_unlinked"  # person
    GROUP_UNMAPPED = "group_unmapped"  # group, role, department (None except for a manager)
    PROVIDER_REMOVED = "provider_removed"  # digest
    PASSWORDS_SWITCHED = "passwords_switched"  # is_allowed
    CELL_PUBLISHED = "cell_published"  # activity_id, last_start
    ANSWERS_PUBLISHED = "answers_published"  # question_id, last_time
    MISREAD_CHANGED = "misread_changed"  # session_id, start, end, misread
    GRADEBOOK_DELETED = "gradebook_deleted"  # course_id, imported_at
    QUESTION_DELETED = "question_deleted"  # course_id, posted_at
    NOTE_DELETED = "note_deleted"  # activity_id, created_at
    MEDIA_DELETED = "media_deleted"  # file_id
    VIDEO_URL_REMOVED = "video_url_removed"  # activity_id, digest
    CHECK_DELETED = "check_deleted"  # check_id
    CHECK_PUBLISHED = "check_published"  # check_id, last_time


class Revocation(models.Model):
    """A log entry that is in effect in this database. An entry with no row must be applied."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=30)
    arguments = models.JSONField(default=dict)
    is_logged = models.BooleanField(default=False, db_index=True)
