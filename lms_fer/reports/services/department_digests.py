"""The managers' weekly digest. It has only published totals, and names no learner."""

from datetime import date, timedelta

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from lms_fer.courses.models import Department, MailKind, OutgoingMail, Person
from lms_fer.reports.services.departments import DepartmentReport, DepartmentRow
from lms_fer.reports.services.totals import batches


def get_latest_week_start() -> date:
    """Return the Monday of the latest week whose totals are published."""
    day = (timezone.now() - batches.MAX_DELAY).date()
    return day - timedelta(days=day.weekday() + 7)


def queue_due_digests() -> None:
    """Queue each department's digest for the latest week, once."""
    if not settings.EMAIL_URL:
        return
    week_start = get_latest_week_start()
    due_departments = Department.objects.exclude(digested_week__gte=week_start)
    for department in due_departments.exclude(managers=None):
        report = DepartmentReport(department, week_start, week_start + timedelta(days=6))
        mails = build_mails(report)
        with transaction.atomic():
            # Of several concurrent processes, only one matches this conditional update.
            if due_departments.filter(pk=department.pk).update(digested_week=week_start):
                OutgoingMail.objects.bulk_create(mails)


def format_row(row: DepartmentRow) -> str:
    stats = row.totals.stats
    parts = [_("at least %(count)d learners") % {"count": row.totals.learner_count}]
    if stats.engagement is not None:
        parts.append(
            _("engagement estimate %(score).0f of 100") % {"score": stats.engagement * 100}
        )
    if stats.coverage is not None:
        parts.append(_("coverage %(coverage)s") % {"coverage": f"{stats.coverage:.0%}"})
    return f"{' '.join(row.label.split())}: {', '.join(parts)}"


def build_mails(report: DepartmentReport) -> list[OutgoingMail]:
    """Return an unsaved digest for each subscribed manager, or none if `report` has no totals."""
    lines = [format_row(row) for row in report.compute_course_rows() if row.totals.learner_count]
    if not lines:
        return []
    department = report.department
    dates = {"since": str(report.start_date), "until": str(report.end_date)}
    parameters = {
        **dates,
        "department": " ".join(department.name.split()),
        "courses": "\n".join(lines),
        "link": settings.PUBLIC_URL
        + reverse("department-report", args=[department.pk], query=dates),
    }
    subject = _("%(department)s: totals for the week of %(since)s") % parameters
    body = (
        _(
            "%(department)s, %(since)s to %(until)s\n\n%(courses)s\n\n"
            "Coverage is the share of session time that a figure rests on. Courses with too few "
            "learners are left out. See more at\n\n%(link)s\n\n"
            "Your account page turns these emails off.\n"
        )
        % parameters
    )
    recipients = Person.objects.filter(
        manager_roles__department=department, wants_department_digest=True, is_active=True
    ).exclude(email="")
    return [
        OutgoingMail(
            kind=MailKind.DEPARTMENT_DIGEST,
            person=person,
            department=department,
            subject=subject,
            body=body,
        )
        for person in recipients
    ]
