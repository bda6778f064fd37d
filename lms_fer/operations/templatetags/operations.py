from typing import Any

from django import template

from lms_fer.operations.jobs import execution, health

register = template.Library()


@register.inclusion_tag("operations/_health.html")
def render_site_health() -> dict[str, Any]:
    job_statuses = execution.get_job_statuses()
    return {
        "upload_error": health.get_upload_error(),
        "job_statuses": job_statuses,
        "has_late_job": any(status.is_late for status in job_statuses),
    }
