"""Template tags that let the reports app render risk data without importing early_warning."""

from typing import Any

from django import template

from lms_fer.courses.models import Course, Person
from lms_fer.early_warning.services.reasons import format_reasons
from lms_fer.early_warning.services.risk_report import RiskReport

SUMMARY_ROW_COUNT = 3

register = template.Library()
register.filter(format_reasons)


@register.filter
def format_probability(probability: float) -> str:
    """Format `probability` as a percentage clamped to [1%, 99%], to avoid implying certainty."""
    return f"{min(max(probability, 0.01), 0.99):.0%}"


@register.inclusion_tag("early_warning/_risk_summary.html")
def render_risk_summary(course: Course, viewer: Person) -> dict[str, Any]:
    report = RiskReport(course, viewer)
    return {"course": course, "report": report, "page": report.at_risk_entries[:SUMMARY_ROW_COUNT]}


@register.inclusion_tag("early_warning/_entries.html")
def render_early_warning_entries(person: Person, course: Course | None = None) -> dict[str, Any]:
    entries = person.early_warnings.select_related("gradebook__course").order_by("pk")
    return {"entries": entries.filter(gradebook__course=course) if course else entries}
