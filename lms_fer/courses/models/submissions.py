"""Records that make form submissions idempotent."""

from django.db import models
from django.utils import timezone


class FormSubmission(models.Model):
    """A submitted form, recorded so that a duplicate of the request is not executed."""

    digest = models.CharField(max_length=64, primary_key=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Null while the view runs, and empty once the response is too old to replay.
    encrypted_response = models.TextField(null=True)  # noqa: DJ001
