"""Synchronization of course and activity titles with the titles that an LMS sends."""

import itertools
from collections.abc import Iterator

from lms_fer.courses.models import Activity
from lms_fer.lms.models import LinkedActivity, LinkedCourse

MAX_TITLE_LENGTH = 200
MAX_QUALIFIER_LENGTH = 60


def record_external_title(link: LinkedCourse | LinkedActivity, title: str) -> bool:
    """Store a non-empty `title` as `link.external_title`. Return True if the value changed."""
    if title in ("", link.external_title):
        return False
    link.external_title = title
    link.save(update_fields=["external_title"])
    return True


def sync_course_title(link: LinkedCourse, title: str) -> None:
    """Apply `title` only if it changed in the LMS, so that a local rename is preserved."""
    if record_external_title(link, title):
        link.course.title = title
        link.course.save(update_fields=["title"])


def sync_activity_title(link: LinkedActivity, title: str, section: str = "") -> None:
    """Apply `title` only if it changed in the LMS, with a suffix if the course has a duplicate."""
    if not record_external_title(link, title):
        return
    activity = link.activity
    siblings = activity.course.activities.exclude(pk=activity.pk)
    used_titles = set(siblings.values_list("title", flat=True))
    activity.title = next(
        candidate for candidate in generate_titles(title, section) if candidate not in used_titles
    )
    activity.save(update_fields=["title"])


def generate_titles(title: str, section: str) -> Iterator[str]:
    """Yield `title`, then `title` qualified by a non-empty `section`, then by 2, 3 and so on."""
    yield title
    numbers = map(str, itertools.count(2))
    for qualifier in itertools.chain([section] if section else [], numbers):
        suffix = f" ({qualifier[:MAX_QUALIFIER_LENGTH]})"
        yield title[: MAX_TITLE_LENGTH - len(suffix)] + suffix


def record_report_link(linked_course: LinkedCourse, resource_link_id: str) -> None:
    """Record that `resource_link_id` opens the report, and archive any activity with that id.

    Version 0.1 of the Moodle plugin sends a report link as an activity.
    """
    if resource_link_id in linked_course.report_link_ids:
        return
    linked_course.report_link_ids.append(resource_link_id)
    linked_course.save(update_fields=["report_link_ids"])
    Activity.objects.filter(link__course=linked_course, link__external_id=resource_link_id).update(
        is_archived=True
    )
