from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from rest_framework.serializers import Serializer

from lms_fer.api import format_errors
from lms_fer.courses import permissions
from lms_fer.exceptions import RequestError
from lms_fer.lessons.models import Meeting
from lms_fer.reports.api.serializers import FilterSerializer, LessonFilterSerializer
from lms_fer.reports.services.lessons import loading
from lms_fer.reports.services.report_filter import ReportFilter


def parse_query(request: HttpRequest, serializer_class: type[Serializer]) -> dict[str, Any]:
    """Validate the query string. Raises RequestError, which pages handle as well as the API."""
    serializer = serializer_class(data=request.GET)
    if not serializer.is_valid():
        raise RequestError(400, "invalid", format_errors(serializer.errors))
    return serializer.validated_data


def get_course_filter(request: HttpRequest, course_id: int) -> ReportFilter:
    """Return the user's ReportFilter for `course_id`; raise Http404 unless they teach it."""
    course = permissions.get_taught_course_or_404(request, course_id)
    return ReportFilter(course, viewer=permissions.get_current_user(request))


def parse_report_filter(request: HttpRequest, course_id: int) -> ReportFilter:
    """Parse the query string of `request` into a ReportFilter for `course_id`.

    Raise Http404 unless the user teaches the course.
    """
    course = permissions.get_taught_course_or_404(request, course_id)
    parameters = parse_query(request, FilterSerializer)
    start_date = parameters.get("since")
    end_date = parameters.get("until")
    if start_date and end_date and start_date > end_date:
        raise RequestError(400, "invalid", _("The first day is after the last."))
    activity_id = parameters.get("activity")
    activity = None if activity_id is None else get_object_or_404(course.activities, pk=activity_id)
    return ReportFilter(
        course,
        activity,
        start_date=start_date,
        end_date=end_date,
        viewer=permissions.get_current_user(request),
    )


def parse_meeting(request: HttpRequest, report_filter: ReportFilter) -> Meeting | None:
    """Return the meeting in the query string of `request`; raise Http404 if it does not match."""
    meeting_id = parse_query(request, LessonFilterSerializer).get("meeting")
    if meeting_id is None:
        return None
    return get_object_or_404(loading.get_meetings(report_filter), pk=meeting_id)
