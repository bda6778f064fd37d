import base64
import secrets
import uuid

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from lms_fer.capture.models import Session
from lms_fer.courses.models import Activity, Course, Person
from lms_fer.reports.models import Alert

MAX_ID_LENGTH = 255  # maximum identifier length in the LTI specification
MAX_URL_LENGTH = 2000
HAS_ROSTER_PROBLEM = ~models.Q(roster_error="", roster_warning="")  # a condition on LinkedCourse


def generate_secret() -> str:
    return secrets.token_urlsafe(32)


def generate_webhook_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Platform(models.Model):
    """An LMS or an embedding site, which authenticates its own users."""

    issuer = models.CharField(max_length=MAX_ID_LENGTH, unique=True)
    # Origins allowed as CSP frame-ancestors and as targets of outbound requests.
    origins = models.JSONField(default=list)
    embed_secret = models.CharField(max_length=64, default=generate_secret)

    class Meta:
        ordering = ["issuer"]

    def __str__(self) -> str:
        return self.issuer

    @property
    def roster_problems(self) -> models.QuerySet[LinkedCourse]:
        return self.courses.filter(HAS_ROSTER_PROBLEM)


class Registration(models.Model):
    """An LTI client registration on `platform`. Open edX creates one per course component."""

    platform = models.ForeignKey(Platform, models.CASCADE, related_name="registrations")
    client_id = models.CharField(max_length=MAX_ID_LENGTH)
    deployment_ids = models.JSONField(default=list)
    auth_url = models.CharField(max_length=MAX_URL_LENGTH)
    token_url = models.CharField(max_length=MAX_URL_LENGTH)
    jwks_url = models.CharField(max_length=MAX_URL_LENGTH)
    # The `aud` claim of access token requests. If blank, `token_url` is used.
    authorization_server = models.CharField(max_length=MAX_URL_LENGTH, blank=True)
    keys = models.JSONField(default=list)
    keys_expire_at = models.DateTimeField(default=timezone.now)
    refetches_spent_until = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["platform", "client_id"], name="one_registration_a_client"
            )
        ]

    def __str__(self) -> str:
        return f"{self.platform} ({self.client_id})"


class ToolKey(models.Model):
    """The RSA key pair that signs the tool's LTI messages. The table has one row."""

    private = models.TextField()
    public = models.TextField()


class SpentNonce(models.Model):
    """The nonce of a consumed launch state, login ticket or registration link."""

    value = models.CharField(max_length=64, primary_key=True)
    spent_at = models.DateTimeField(default=timezone.now)


class SignInLink(models.Model):
    """Links a login session that came from a launch to a browser, an LMS session or a course."""

    session = models.ForeignKey("sessions.Session", models.CASCADE, related_name="+")
    person = models.ForeignKey(Person, models.CASCADE, related_name="+")
    key = models.CharField(max_length=100, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "key"], name="unique_sign_in_link")
        ]


class LinkedPerson(models.Model):
    platform = models.ForeignKey(Platform, models.CASCADE, related_name="people")
    subject = models.CharField(max_length=MAX_ID_LENGTH)
    person = models.OneToOneField(Person, models.CASCADE, related_name="link")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["platform", "subject"], name="one_person_a_subject")
        ]


class LinkedCourse(models.Model):
    platform = models.ForeignKey(Platform, models.CASCADE, related_name="courses")
    # Blank until the first LTI launch. Null if the course predates this column, and users of
    # several deployments may have been enrolled in it.
    deployment_id = models.CharField(max_length=MAX_ID_LENGTH, null=True, default="")  # noqa: DJ001
    external_id = models.CharField(max_length=MAX_ID_LENGTH)
    # The title that the LMS sent last.
    external_title = models.CharField(max_length=200, blank=True, default="", db_default="")
    # The ids of the resource links that open the report.
    report_link_ids = models.JSONField(default=list)
    course = models.OneToOneField(Course, models.CASCADE, related_name="link")
    roster_registration = models.ForeignKey(Registration, models.SET_NULL, null=True)
    roster_url = models.CharField(max_length=MAX_URL_LENGTH, blank=True)
    roster_due_at = models.DateTimeField(null=True)
    roster_read_at = models.DateTimeField(null=True)
    roster_error = models.TextField(blank=True)  # why the last sync changed nobody
    roster_warning = models.TextField(blank=True)  # which members the last sync skipped

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["platform", "external_id", "deployment_id"], name="unique_context"
            )
        ]

    @property
    def has_working_roster(self) -> bool:
        return bool(self.roster_registration_id and self.roster_read_at and not self.roster_error)


class RosterRole(models.TextChoices):
    UNLISTED = "unlisted"
    NO_ACCESS = "no_access"  # inactive, a test user, or a role such as Mentor
    LEARNER = "learner"
    INSTRUCTOR = "instructor"


class Membership(models.Model):
    """The roles that the last roster and the last launch reported for `person` in `course`."""

    course = models.ForeignKey(LinkedCourse, models.CASCADE, related_name="memberships")
    person = models.ForeignKey(Person, models.CASCADE, related_name="memberships")
    roster_role = models.CharField(max_length=10, choices=RosterRole, default=RosterRole.UNLISTED)
    # Set by a launch as instructor: the time until which that launch overrides the roster.
    instructor_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["course", "person"], name="unique_membership")
        ]


class LinkedActivity(models.Model):
    course = models.ForeignKey(LinkedCourse, models.CASCADE, related_name="activities")
    external_id = models.CharField(max_length=MAX_ID_LENGTH)
    # The title that the LMS sent last.
    external_title = models.CharField(max_length=200, blank=True, default="", db_default="")
    activity = models.OneToOneField(Activity, models.CASCADE, related_name="link")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["course", "external_id"], name="one_activity_a_link")
        ]


class ReadKey(models.Model):
    """A hashed API key for the summaries of `course`, or of all `platform` courses if null."""

    platform = models.ForeignKey(Platform, models.CASCADE, related_name="read_keys")
    name = models.CharField(_("name"), max_length=100)
    course = models.ForeignKey(LinkedCourse, models.CASCADE, null=True, blank=True)
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})"


class Endpoint(models.Model):
    class Kind(models.TextChoices):
        WEBHOOK = "webhook", _("Signed webhook")
        XAPI = "xapi", _("xAPI learning record store")

    platform = models.ForeignKey(Platform, models.CASCADE, related_name="endpoints")
    kind = models.CharField(_("type"), max_length=7, choices=Kind, default=Kind.WEBHOOK)
    url = models.CharField(_("URL"), max_length=MAX_URL_LENGTH)
    username = models.CharField(_("xAPI username"), max_length=200, blank=True)
    password = models.CharField(_("xAPI password"), max_length=200, blank=True)
    secret = models.CharField(max_length=64, default=generate_webhook_secret)
    created_at = models.DateTimeField(default=timezone.now)
    is_disabled = models.BooleanField(default=False)  # set by HTTP 410, cleared by an admin
    paused_until = models.DateTimeField(null=True)  # from the last Retry-After header
    # Alerts and sessions that began before these times may have been sent before a restore.
    skip_alerts_before = models.DateTimeField(null=True)
    skip_sessions_before = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.url.partition("?")[0]  # The query string may hold a credential.

    @property
    def is_available(self) -> bool:
        is_paused = self.paused_until is not None and self.paused_until > timezone.now()
        return not self.is_disabled and not is_paused


class Delivery(models.Model):
    """An outbox entry: the latest message to `endpoint` about a session or an alert."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="deliveries")
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="deliveries")
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="deliveries")
    attempts = models.PositiveSmallIntegerField(default=0)  # reset to 0 if it is canceled
    # Time of the next attempt; null after success or MAX_DELIVERY_ATTEMPTS failed attempts.
    next_try_at = models.DateTimeField(null=True, db_index=True)
    error = models.TextField(blank=True)
    # The JSON of every attempt. It is built for the first, and cleared after success.
    body = models.TextField(blank=True)
    has_expressions = models.BooleanField(default=False)  # True if presence mode forbids `body`
    # Identifies the observations that `body` summarizes. If they change, a correction follows.
    fingerprint = models.CharField(max_length=100, blank=True)
    revision = models.PositiveIntegerField(default=1)
    replaced_ids = models.JSONField(default=list)  # ids of the messages that this one corrects

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "endpoint"], name="one_summary_a_session"),
            models.UniqueConstraint(fields=["alert", "endpoint"], name="one_message_an_alert"),
        ]
        indexes = [
            models.Index(
                fields=["endpoint"],
                condition=models.Q(has_expressions=True),
                name="bodies_with_expressions",
            )
        ]
