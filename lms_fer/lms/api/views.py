"""The summary endpoint, which an LMS queries with its own course, activity and learner ids."""

from typing import Any, cast

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lms_fer.api import ERROR_RESPONSES, validate_data
from lms_fer.courses.models import AuditAction
from lms_fer.courses.services import audit
from lms_fer.exceptions import RequestError
from lms_fer.lms.api.authentication import HasReadKey, ReadKeyAuthentication
from lms_fer.lms.api.serializers import SummaryQuerySerializer, SummarySerializer
from lms_fer.lms.models import LinkedCourse, ReadKey
from lms_fer.reports.services import sources, statistics
from lms_fer.reports.services.report_filter import ReportFilter


class SummaryView(APIView):
    authentication_classes = [ReadKeyAuthentication]
    permission_classes = [HasReadKey]

    @extend_schema(
        summary="Get the statistics of a course, activity or learner",
        parameters=[SummaryQuerySerializer],
        responses={200: SummarySerializer, **ERROR_RESPONSES},
    )
    def get(self, request: Request) -> Response:
        query_parameters = validate_data(SummaryQuerySerializer, request.query_params)
        read_key = cast(ReadKey, request.auth)
        platform = read_key.platform
        linked_course = get_readable_course_or_404(
            read_key, query_parameters["course"], query_parameters.get("deployment")
        )
        course = linked_course.course
        linked_people = platform.people.filter(person__enrolments__course=course)
        activity = None
        if "activity" in query_parameters:
            linked_activities = linked_course.activities
            activity = get_object_or_404(
                linked_activities, external_id=query_parameters["activity"]
            ).activity
        learner = None
        if "learner" in query_parameters:
            if course.totals_only:
                raise Http404
            learner = get_object_or_404(linked_people, subject=query_parameters["learner"]).person
        audit_action = AuditAction.VIEW if learner else AuditAction.EXPORT
        audit.record_event_deduplicated(
            None, audit_action, course, learner, f"{read_key.name} ({platform.issuer})"
        )
        report = sources.build_report(ReportFilter(course, activity=activity, learner=learner))
        subjects_by_person_id = dict(linked_people.values_list("person", "subject"))
        return Response(SummarySerializer(build_summary(report, subjects_by_person_id)).data)


def get_readable_course_or_404(
    read_key: ReadKey, external_id: str, deployment_id: str | None
) -> LinkedCourse:
    linked_courses = read_key.platform.courses.filter(external_id=external_id)
    if read_key.course_id:
        linked_courses = linked_courses.filter(pk=read_key.course_id)
    if deployment_id:
        linked_courses = linked_courses.filter(deployment_id=deployment_id)
    try:
        return get_object_or_404(linked_courses)
    except LinkedCourse.MultipleObjectsReturned:
        detail = f"deployment is required, because several deployments have course {external_id}."
        raise RequestError(400, "ambiguous_course", detail) from None


def build_summary(report: statistics.Report, subjects: dict[int, str]) -> dict[str, Any]:
    """Return `report` as SummarySerializer input. `subjects` maps person ids to LMS user ids."""
    return {
        "stats": report.stats,
        "learners_counted": report.learners_counted,
        "learners_enrolled": report.learners_enrolled,
        "learners": [
            {
                "learner": subjects[row.person.pk],
                "sessions": row.session_count,
                "stats": row.stats,
            }
            for row in report.learners
            if row.person.pk in subjects
        ],
    }
