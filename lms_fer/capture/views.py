from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from lms_fer.capture.models import SelfReportRating
from lms_fer.capture.services.consent import withdraw_consent
from lms_fer.courses import permissions
from lms_fer.courses.models import Site
from lms_fer.courses.services import access, consent, policy
from lms_fer.exceptions import RequestError


def show_course(request: HttpRequest, course_id: int) -> HttpResponse:
    enrollment = permissions.get_own_enrollment_or_404(request, course_id)
    site = Site.get_current()
    activities = [
        (activity, policy.get_effective_interval(activity, site))
        for activity in enrollment.course.activities.filter(
            is_archived=False, course__is_archived=False
        )
    ]
    context = {
        "course": enrollment.course,
        "consent": consent.get_current_consent(enrollment),
        "activities": activities,
    }
    return render(request, "capture/course.html", context)


def build_activity_context(request: HttpRequest, activity_id: int) -> dict[str, Any]:
    """Return the template context for the camera panel and consent form of `activity_id`."""
    activity = permissions.get_visible_activity_or_404(request, activity_id)
    return {
        "activity": activity,
        "course": activity.course,
        "feelings": SelfReportRating.choices,
        "consent": consent.get_current_consent(
            permissions.get_own_enrollment_or_404(request, activity.course_id)
        ),
        "interval": policy.get_effective_interval(activity, Site.get_current()),
    }


def show_activity(request: HttpRequest, activity_id: int) -> HttpResponse:
    """Render `activity_id` for a learner; redirect the course's staff to its preview."""
    activity = permissions.get_visible_activity_or_404(request, activity_id)
    learner_enrollments = access.get_learner_enrollments(activity.course)
    if not learner_enrollments.filter(person=permissions.get_current_user(request)).exists():
        return redirect("lesson-preview", activity_id)
    return render(request, "capture/activity.html", build_activity_context(request, activity_id))


@require_POST
def update_consent(request: HttpRequest, course_id: int) -> HttpResponse:
    """Grant consent in `course_id` to the posted notice version `accept`; withdraw if absent."""
    enrollment = permissions.get_own_enrollment_or_404(request, course_id)
    notice_version = request.POST.get("accept", "")
    next_url = request.POST.get("back", "")
    if not notice_version.isdecimal():
        withdraw_consent(enrollment)
        messages.success(
            request,
            _("Your camera will not be used in this course. You can change your mind at any time."),
        )
    else:
        try:
            consent.grant_consent(enrollment, int(notice_version[:9]))
        except RequestError as error:
            messages.error(request, error.detail)
    if url_has_allowed_host_and_scheme(next_url, allowed_hosts=None):
        return HttpResponseRedirect(next_url)
    return redirect("course", course_id)
