"""Removal of an LMS."""

from django.db import transaction
from django.db.models import QuerySet

from lms_fer.capture.models import Session
from lms_fer.capture.services import sessions
from lms_fer.courses.models import Course, Person
from lms_fer.courses.services import accounts, audit
from lms_fer.lms.models import Platform
from lms_fer.lms.services import provisioning


def get_accounts(platform: Platform) -> QuerySet[Person]:
    return Person.objects.filter(link__platform=platform)


@transaction.atomic
def remove_platform(admin: Person, platform: Platform) -> None:
    """Delete `platform` and its credentials, close its accounts and archive its courses.

    Stored results remain until retention deletes them.
    """
    provisioning.lock_platform(platform)
    people = get_accounts(platform)
    sessions.terminate_sessions(Session.objects.filter(learner__in=people, ended_at=None))
    for person in people.filter(is_active=True):
        accounts.set_account_active(admin, person, False)
    Course.objects.filter(link__platform=platform).update(is_archived=True)
    audit.record_change(admin, audit.Change.LMS_REMOVED, subject=platform.issuer)
    platform.delete()
