from django.db import models
from django.utils import timezone


class JobState(models.Model):
    """The lease and the latest run of a periodic job, shared by all processes."""

    name = models.CharField(max_length=50, primary_key=True)
    started_at = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(default=timezone.now)
    succeeded_at = models.DateTimeField(null=True)


class RestoreHold(models.Model):
    """Blocks sign-ins after a restore that had no revocation log, until `lms-fer reopen` runs."""

    created_at = models.DateTimeField(default=timezone.now)
