from django.db import models
from django.utils import timezone


class NoticeRevision(models.Model):
    """The Site fields that the notice showed from `published_at` on.

    A version has several revisions, since a change in the learner's favor needs no new consent.
    """

    published_at = models.DateTimeField(default=timezone.now)
    consent_version = models.PositiveIntegerField()
    mode = models.CharField(max_length=10)
    analysis = models.CharField(max_length=13)
    retention_days = models.PositiveSmallIntegerField()
    notice_text = models.TextField(blank=True)
