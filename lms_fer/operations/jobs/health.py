"""The site's health, as shown by /healthz, the metrics and the console."""

from lms_fer.capture.services import backpressure
from lms_fer.exceptions import RequestError
from lms_fer.operations.jobs import execution
from lms_fer.operations.models import RestoreHold


def get_upload_error() -> RequestError | None:
    """Return the error with which an image upload would be rejected now, or None."""
    try:
        backpressure.check_capacity(needs_queue=True)
    except RequestError as error:
        return error
    return None


def find_health_error() -> RequestError | None:
    """Return a 503 error if the site is on hold, uploads are rejected or a job is late, or None."""
    if RestoreHold.objects.exists():
        return RequestError(503, "restore_hold", "The site is on hold. Run `lms-fer reopen`.")
    if upload_error := get_upload_error():
        return upload_error
    if late_names := [status.name for status in execution.get_job_statuses() if status.is_late]:
        return RequestError(503, "jobs_late", f"These jobs are late: {', '.join(late_names)}.")
    return None
