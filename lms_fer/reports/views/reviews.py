"""Notes on findings, marking them as fixed, and the comparison of before and after."""

from django import forms
from django.contrib import messages
from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from lms_fer import confirmation
from lms_fer.courses import permissions
from lms_fer.courses.models import Activity
from lms_fer.courses.services import visibility
from lms_fer.lessons.forms import MultilineField
from lms_fer.reports.charts.lesson import build_comparison_chart
from lms_fer.reports.models import MAX_NOTE_LENGTH
from lms_fer.reports.services.lessons.findings import FindingKind
from lms_fer.reports.services.review import comparison, notes
from lms_fer.reports.services.review.anchors import Anchor


def get_activity_url(activity: Activity) -> str:
    return reverse("lesson", args=[activity.course_id], query={"activity": activity.pk})


@require_POST
def review_finding(request: HttpRequest, activity_id: int) -> HttpResponse:
    """Apply the posted `action` to the finding `anchor`, and return to the page `next`."""
    activity = permissions.get_taught_activity_or_404(request, activity_id)
    next_url = request.POST.get("next", "")
    if not (next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)):
        next_url = get_activity_url(activity)
    action = request.POST.get("action")
    if action == "delete_note":
        return delete_note(request, activity, next_url)
    try:
        anchor = Anchor.from_token(request.POST.get("anchor", ""), activity.pk)
    except BadSignature:
        messages.error(request, _("That key moment was not found. Select it again."))
        return redirect(next_url)
    if action == "fix":
        notes.set_fixed(activity, anchor, True)
        messages.success(request, _("Marked as fixed. New results will be compared with the old."))
    elif action == "unfix":
        notes.set_fixed(activity, anchor, False)
        messages.success(request, _("No longer marked as fixed."))
    else:
        add_note(request, activity, anchor)
    return redirect(next_url)


def add_note(request: HttpRequest, activity: Activity, anchor: Anchor) -> None:
    field = MultilineField(
        max_length=MAX_NOTE_LENGTH, error_messages={"required": _("The note is empty.")}
    )
    try:
        text = field.clean(request.POST.get("text", ""))
    except forms.ValidationError as error:
        messages.error(request, " ".join([_("The note was not saved."), *error.messages]))
    else:
        notes.add_note(activity, anchor, permissions.get_current_user(request), text)
        messages.success(request, _("Note saved."))


def delete_note(request: HttpRequest, activity: Activity, next_url: str) -> HttpResponse:
    own_notes = permissions.get_current_user(request).finding_notes.filter(
        review__activity=activity
    )
    note = {str(note.pk): note for note in own_notes}.get(request.POST.get("note", ""))
    if note and not confirmation.is_confirmed(request):
        return confirmation.render_confirmation(
            request,
            question=_("Delete this note?"),
            consequences=[note.text],
            button_label=_("Delete note"),
            cancel_url=next_url,
        )
    if note:
        notes.delete_note(note)
        messages.success(request, _("Note deleted."))
    return redirect(next_url)


def show_comparison(request: HttpRequest, course_id: int, review_id: int) -> HttpResponse:
    course = permissions.get_taught_course_or_404(request, course_id)
    viewer = permissions.get_current_user(request)
    review = get_object_or_404(notes.get_reviews(course, viewer), pk=review_id)
    if not comparison.is_comparable(review):
        return redirect(get_activity_url(review.activity))
    result = comparison.compare_fix(review, viewer)
    context = {
        "course": course,
        "tab_url_name": "activities",
        "activity": review.activity,
        "activity_url": get_activity_url(review.activity),
        "item": notes.ReviewedFinding(None, review),
        "comparison": result,
        "estimate": result.estimate,
        # A depth is shown negated, so that an improvement in engagement is a positive change.
        "is_depth": review.kind == FindingKind.DIP and not course.totals_only,
        "chart": build_comparison_chart(result, visibility.count_enrolled_learners(viewer, course)),
    }
    return render(request, "reports/fix_comparison.html", context)
