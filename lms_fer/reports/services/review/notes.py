"""Instructors' notes on findings, and the mark that a finding was fixed."""

import dataclasses
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from lms_fer.courses.models import Activity, Course, Person
from lms_fer.courses.services import visibility
from lms_fer.reports.models import FindingNote, FindingReview
from lms_fer.reports.services.lessons.findings import Finding
from lms_fer.reports.services.review.anchors import Anchor, match_anchors
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services.log import record_revocation

# Two pages that were loaded before either was submitted share a review above this overlap.
MIN_SHARED_OVERLAP = 0.5


@dataclasses.dataclass(frozen=True)
class ReviewedFinding:
    """A current finding, its review, or both."""

    finding: Finding | None
    review: FindingReview | None

    @property
    def anchor(self) -> Anchor:
        """The finding's current kind and times, or else those that its review stored."""
        return Anchor.from_finding(self.finding) if self.finding else self.review_anchor

    @property
    def review_anchor(self) -> Anchor:
        """The anchor that identifies the review, whether or not it exists yet."""
        return Anchor.from_review(self.review) if self.review else self.anchor


def get_reviews(course: Course, viewer: Person | None) -> QuerySet[FindingReview]:
    """Return the reviews of `course`, with the notes that `viewer` may read prefetched.

    An instructor who is limited to groups reads only their own, since a note can name a learner.
    """
    notes = FindingNote.objects.select_related("author")
    if visibility.is_limited_to_groups(viewer, course):
        notes = notes.filter(author=viewer)
    return (
        FindingReview.objects.filter(activity__course=course)
        .select_related("activity")
        .prefetch_related(Prefetch("notes", notes))
        .order_by("pk")
    )


def attach_reviews(
    findings: Sequence[Finding], reviews: Sequence[FindingReview]
) -> list[ReviewedFinding]:
    """Return each of one activity's `findings` with its review, and then the other `reviews`."""
    reviews = [review for review in reviews if review.fixed_at or review.notes.all()]
    matches = match_anchors(
        list(map(Anchor.from_finding, findings)), list(map(Anchor.from_review, reviews))
    )
    return [
        ReviewedFinding(finding, reviews[matches[index]] if index in matches else None)
        for index, finding in enumerate(findings)
    ] + [
        ReviewedFinding(None, review)
        for index, review in enumerate(reviews)
        if index not in matches.values()
    ]


def lock_review(activity: Activity, anchor: Anchor) -> FindingReview:
    """Return the review of `anchor`, which is created if needed. Call it in a transaction."""
    Activity.objects.select_for_update(no_key=True).get(pk=activity.pk)
    reviews = list(activity.finding_reviews.order_by("pk"))
    matches = match_anchors([anchor], list(map(Anchor.from_review, reviews)), MIN_SHARED_OVERLAP)
    review = (
        reviews[matches[0]] if matches else FindingReview(activity=activity, **anchor._asdict())
    )
    review.updated_at = timezone.now()
    review.save()
    return review


@transaction.atomic
def add_note(activity: Activity, anchor: Anchor, author: Person, text: str) -> None:
    lock_review(activity, anchor).notes.create(author=author, text=text)


@transaction.atomic
def delete_note(note: FindingNote) -> None:
    # A restore reuses primary keys, so the entry identifies `note` by its creation time.
    record_revocation(
        RevocationKind.NOTE_DELETED,
        activity_id=note.review.activity_id,
        created_at=note.created_at.isoformat(),
    )
    note.delete()


@transaction.atomic
def set_fixed(activity: Activity, anchor: Anchor, is_fixed: bool) -> None:
    """Mark the finding at `anchor` as fixed, or remove the mark. Repeating keeps the first time."""
    review = lock_review(activity, anchor)
    review.fixed_at = (review.fixed_at or timezone.now()) if is_fixed else None
    review.save(update_fields=["fixed_at"])
