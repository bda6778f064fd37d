from lms_fer.courses.models.audit import AuditAction, AuditEvent
from lms_fer.courses.models.courses import (
    Activity,
    Consent,
    Course,
    Enrolment,
    EnrolmentQuerySet,
    Role,
    build_current_condition,
    end_lapsed_consents,
)
from lms_fer.courses.models.departments import Department, DepartmentManager
from lms_fer.courses.models.mail import MailKind, MailStatus, OutgoingMail
from lms_fer.courses.models.oidc import GroupMapping, OidcIdentity, OidcProvider, SiteRole
from lms_fer.courses.models.people import Pairing, Person, Token
from lms_fer.courses.models.site import (
    DEFAULT_INTERVAL_SECONDS,
    MAX_INTERVAL_SECONDS,
    MIN_INTERVAL_SECONDS,
    AnalysisLocation,
    Mode,
    Notice,
    Policy,
    Region,
    Site,
)
from lms_fer.courses.models.submissions import FormSubmission

__all__ = [
    "DEFAULT_INTERVAL_SECONDS",
    "MAX_INTERVAL_SECONDS",
    "MIN_INTERVAL_SECONDS",
    "Activity",
    "AnalysisLocation",
    "AuditAction",
    "AuditEvent",
    "Consent",
    "Course",
    "Department",
    "DepartmentManager",
    "Enrolment",
    "EnrolmentQuerySet",
    "FormSubmission",
    "GroupMapping",
    "MailKind",
    "MailStatus",
    "Mode",
    "Notice",
    "OidcIdentity",
    "OidcProvider",
    "OutgoingMail",
    "Pairing",
    "Person",
    "Policy",
    "Region",
    "Role",
    "Site",
    "SiteRole",
    "Token",
    "build_current_condition",
    "end_lapsed_consents",
]
