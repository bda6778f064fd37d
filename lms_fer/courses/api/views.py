from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.urls import reverse
from django.utils.decorators import method_decorator
from drf_spectacular.authentication import TokenScheme
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lms_fer.api import ERROR_RESPONSES, UnreadBodyParser, validate_data
from lms_fer.courses import permissions
from lms_fer.courses.api.serializers import (
    ActivitySerializer,
    ClaimSerializer,
    CourseSerializer,
    PairingSerializer,
    PolicySerializer,
    RosterQuerySerializer,
    RosterSerializer,
)
from lms_fer.courses.models import Policy, Role, Site, Token
from lms_fer.courses.services import access, membership, pairing, policy, roster
from lms_fer.exceptions import RequestError
from lms_fer.shortcuts import get_public_url
from lms_fer_ml.errors import InputError
from lms_fer_ml.spreadsheets import BusyError


class BearerScheme(TokenScheme):
    target_class = "lms_fer.courses.authentication.BearerAuthentication"
    name = "bearer"
    priority = 1


class CoursesView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="List your courses and their activities",
        responses={200: CourseSerializer(many=True), **ERROR_RESPONSES},
    )
    def get(self, request: Request) -> Response:
        person = permissions.get_current_user(request)
        courses = (
            access.get_enrolled_courses(person, Role.LEARNER)
            if permissions.has_limited_token(request)
            else access.get_visible_courses(person)
        )
        return Response(CourseSerializer(courses.prefetch_related("activities"), many=True).data)


class CourseView(APIView):
    @extend_schema(
        summary="Change a course",
        request=CourseSerializer,
        responses={200: CourseSerializer, **ERROR_RESPONSES},
    )
    def patch(self, request: Request, course_id: int) -> Response:
        person = permissions.get_current_user(request)
        course = permissions.get_taught_course_or_404(request, course_id)
        serializer = CourseSerializer(course, request.data, partial=True)
        serializer.is_valid(raise_exception=True)
        field_values = serializer.validated_data
        if "totals_only" in field_values:
            course = permissions.get_whole_course_or_404(request, course_id)
        if course.totals_only and field_values.get("totals_only") is False and not person.is_admin:
            raise PermissionDenied("Only a site admin may set totals_only to false.")
        policy.update_policy(person, course, **field_values)
        return Response(CourseSerializer(course).data)


class ActivitiesView(APIView):
    @extend_schema(
        summary="Create an activity",
        request=ActivitySerializer,
        responses={201: ActivitySerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, course_id: int) -> Response:
        course = permissions.get_taught_course_or_404(request, course_id)
        activity = course.activities.create(**validate_data(ActivitySerializer, request.data))
        return Response(ActivitySerializer(activity).data, 201)


class RosterView(APIView):
    parser_classes = (UnreadBodyParser,)

    @extend_schema(
        summary="Import or preview a roster",
        parameters=[RosterQuerySerializer],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={200: RosterSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, course_id: int) -> Response:
        person = permissions.get_current_user(request)
        course = permissions.get_whole_course_or_404(request, course_id)
        query = validate_data(RosterQuerySerializer, request.query_params)
        if request.content_type.startswith("multipart/"):
            detail = f"Content-Type is {request.content_type}; send the file as the raw body."
            raise RequestError(415, "not_a_file", detail)
        file_content = request.read(roster.MAX_FILE_BYTES + 1)
        if len(file_content) > roster.MAX_FILE_BYTES:
            raise RequestError(413, "body_too_large", "The roster is over the limit of 2 MB.")
        try:
            parsed_roster = roster.parse_roster(file_content, query["encoding"])
        except BusyError as error:
            raise RequestError(503, "unavailable", str(error), retry_after=2) from error
        except InputError as error:
            raise RequestError(400, "invalid_roster", str(error)) from error
        if parsed_roster.errors:
            detail = " ".join(parsed_roster.errors[: roster.MAX_REPORTED_ERRORS])
            raise RequestError(400, "invalid_roster", detail)
        changes = (
            membership.plan_changes(course, parsed_roster.members, person)
            if query["preview"]
            else membership.enroll_members(
                course, parsed_roster.members, person, get_public_url(request)
            )
        )
        result = {
            "people": changes,
            "encoding": parsed_roster.encoding,
            "skipped_rows": parsed_roster.skipped_rows,
        }
        return Response(RosterSerializer(result).data)


class PairingsView(APIView):
    authentication_classes = permission_classes = ()

    @extend_schema(
        summary="Start pairing a desktop client",
        request=PairingSerializer,
        responses={201: PairingSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request) -> Response:
        code, secret = pairing.start_pairing(validate_data(PairingSerializer, request.data)["name"])
        pairing_url = get_public_url(request) + reverse("pair")
        return Response({"code": code, "url": pairing_url, "secret": secret}, 201)


class PairingClaimView(APIView):
    authentication_classes = permission_classes = ()

    @extend_schema(
        summary="Claim the token of a confirmed pairing",
        request=ClaimSerializer,
        responses={200: ClaimSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request) -> Response:
        secret = validate_data(ClaimSerializer, request.data)["secret"]
        return Response({"token": pairing.claim_token(secret)})


class CurrentTokenView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Revoke the token that authenticates this request",
        responses={204: None, **ERROR_RESPONSES},
    )
    def delete(self, request: Request) -> Response:
        if not isinstance(request.auth, Token):
            raise Http404
        request.auth.delete()
        return Response(status=204)


@extend_schema(request=PolicySerializer, responses={200: PolicySerializer, **ERROR_RESPONSES})
@method_decorator(permissions.admin_required, name="get")
@method_decorator(permissions.admin_required, name="patch")
class PolicyView(APIView):
    """The capture interval of the site, a course or an activity. Requires a site admin."""

    def build_response(self, policy_owner: Policy) -> Response:
        effective_interval_seconds = policy.get_effective_interval(policy_owner, Site.get_current())
        return Response(
            {
                "interval_seconds": policy_owner.interval_seconds,
                "effective_interval_seconds": effective_interval_seconds,
            }
        )

    def get(self, request: Request, **lookup_kwargs: Any) -> Response:
        return self.build_response(permissions.get_policy_or_404(request, **lookup_kwargs))

    def patch(self, request: Request, **lookup_kwargs: Any) -> Response:
        policy_owner = permissions.get_policy_or_404(request, **lookup_kwargs)
        policy.update_policy(
            permissions.get_current_user(request),
            policy_owner,
            **validate_data(PolicySerializer, request.data),
        )
        return self.build_response(policy_owner)
