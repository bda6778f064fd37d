from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.middleware.gzip import re_accepts_gzip
from django.template.loader import render_to_string
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from lms_fer_web import runtime
from rest_framework.authentication import SessionAuthentication
from rest_framework.generics import ListAPIView
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lms_fer.api import ERROR_RESPONSES, UnreadBodyParser, read_image_body, validate_data
from lms_fer.capture.api.serializers import (
    ConsentSerializer,
    EndSerializer,
    FramingSerializer,
    ImageSizeSerializer,
    IntervalSerializer,
    NoticeSerializer,
    ObservationSerializer,
    OutputsSerializer,
    PlanSerializer,
    SelfReportSerializer,
    StartedSerializer,
    StartSerializer,
    UploadSerializer,
)
from lms_fer.capture.api.uploads import handle_upload
from lms_fer.capture.models import Session, Snapshot
from lms_fer.capture.permissions import get_own_session_or_404, get_visible_session_or_404
from lms_fer.capture.services import (
    assessments,
    expression_deletion,
    feedback,
    framing,
    ingest,
    on_device,
    sessions,
)
from lms_fer.capture.services.consent import withdraw_consent
from lms_fer.courses import permissions
from lms_fer.courses.models import Site
from lms_fer.courses.services import consent, policy
from lms_fer_ml.face.attention import MOUTH_COVERED_PROBABILITY


class ConsentView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Get the consent notice", responses={200: NoticeSerializer, **ERROR_RESPONSES}
    )
    def get(self, request: Request, course_id: int) -> Response:
        active_consent = consent.get_current_consent(
            permissions.get_own_enrollment_or_404(request, course_id)
        )
        site = Site.get_current()
        notice = {
            "version": site.consent_version,
            "html": render_to_string(
                "capture/_notice.html", {"current_site": site, "consent": active_consent}
            ),
            "given_at": active_consent and active_consent.given_at,
        }
        return Response(NoticeSerializer(notice).data)

    @extend_schema(
        summary="Consent to capture",
        request=ConsentSerializer,
        responses={201: ConsentSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, course_id: int) -> Response:
        enrollment = permissions.get_own_enrollment_or_404(request, course_id)
        active_consent = consent.grant_consent(
            enrollment, validate_data(ConsentSerializer, request.data).get("version")
        )
        return Response(ConsentSerializer(active_consent).data, 201)

    @extend_schema(summary="Withdraw consent", responses={204: None, **ERROR_RESPONSES})
    def delete(self, request: Request, course_id: int) -> Response:
        withdraw_consent(permissions.get_own_enrollment_or_404(request, course_id))
        return Response(status=204)


class SessionsView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Start a session",
        request=StartSerializer,
        responses={201: StartedSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request) -> Response:
        options = validate_data(StartSerializer, request.data)
        activity = permissions.get_visible_activity_or_404(request, options["activity"])
        uses_cookie = isinstance(request.successful_authenticator, SessionAuthentication)
        session = sessions.start_session(
            permissions.get_current_user(request),
            activity,
            request.session.session_key if uses_cookie else None,
            options["off_page"],
        )
        return Response(
            {
                "id": session.id,
                "interval_seconds": policy.get_effective_interval(activity, Site.get_current()),
            },
            201,
        )


class SnapshotsView(permissions.AllowLimitedTokenMixin, APIView):
    parser_classes = [UnreadBodyParser]

    @extend_schema(
        summary="Upload a snapshot",
        parameters=[UploadSerializer],
        request=dict.fromkeys(["image/jpeg", "image/png", "image/webp"], OpenApiTypes.BINARY),
        responses={202: IntervalSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, session_id: UUID) -> HttpResponse:
        return handle_upload(
            request, session_id, lambda: read_image_body(request), is_on_device=False
        )


class SessionEndView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="End a session", request=EndSerializer, responses={204: None, **ERROR_RESPONSES}
    )
    def post(self, request: Request, session_id: UUID) -> Response:
        session = get_own_session_or_404(request, session_id)
        sessions.record_client_end(session.pk, **validate_data(EndSerializer, request.data))
        return Response(status=204)


class SelfReportView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Rate your own engagement",
        request=SelfReportSerializer,
        responses={204: None, **ERROR_RESPONSES},
    )
    def post(self, request: Request, session_id: UUID) -> Response:
        session = get_own_session_or_404(request, session_id)
        feedback.save_self_report(session, **validate_data(SelfReportSerializer, request.data))
        return Response(status=204)


class TimelinePagination(CursorPagination):
    ordering = ("captured_at", "seq")
    page_size = 200
    page_size_query_param = "limit"
    max_page_size = 1000


@extend_schema(
    summary="List a session's observations",
    responses={200: ObservationSerializer(many=True), **ERROR_RESPONSES},
)
class TimelineView(permissions.AllowLimitedTokenMixin, ListAPIView):
    serializer_class = ObservationSerializer
    pagination_class = TimelinePagination
    queryset = Snapshot.objects.none()

    def get_queryset(self) -> QuerySet[Snapshot]:
        person = permissions.get_current_user(self.request)
        if permissions.has_limited_token(self.request):
            get_own_session_or_404(self.request, self.kwargs["session_id"])
        session = get_visible_session_or_404(self.request, self.kwargs["session_id"])
        assessments.refresh_assessments(Session.objects.filter(pk=session.pk))
        observations = session.snapshots.filter_analyzed()
        return observations if session.learner == person else observations.filter(misread=False)

    def paginate_queryset(self, queryset: Any) -> Any:
        is_deletion_pending = expression_deletion.is_deletion_pending()
        observations = super().paginate_queryset(queryset) or []
        if is_deletion_pending:
            for observation in observations:
                vars(observation).update(Snapshot.get_cleared_measures())
        return observations


class ClientConfigView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Get the current user and the site's analysis location",
        responses={200: PlanSerializer, **ERROR_RESPONSES},
    )
    def get(self, request: Request) -> Response:
        person = permissions.get_current_user(request)
        site = Site.get_current()
        model = on_device.get_on_device_model(site.mode)
        model_urls = get_model_urls(model)
        preview_thresholds = {
            "confidence_threshold": model.postprocessor.confidence_threshold,
            "mouth_covered_probability": MOUTH_COVERED_PROBABILITY,
            "min_face_height_ratio": framing.MIN_FACE_HEIGHT_RATIO,
        }
        return Response(
            {
                "person": person.pk,
                "name": str(person),
                "analysis": site.analysis,
                "model": model_urls if site.accepts_outputs else None,
                "preview_model": model_urls | preview_thresholds,
            }
        )


def get_model_urls(model: on_device.OnDeviceModel) -> dict[str, Any]:
    return {
        "version": model.version,
        **{name: f"graphs/{model.version}/{name}.onnx" for name in on_device.GRAPH_NAMES},
        "runtime": f"{settings.STATIC_URL}{runtime.NAME}/" if settings.HAS_WEB_RUNTIME else None,
    }


class GraphView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Download an ONNX graph",
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY, **ERROR_RESPONSES},
    )
    def get(self, request: Request, version: str, graph: str) -> HttpResponse:
        site = Site.get_current()
        model = on_device.get_on_device_model(site.mode)
        if version != model.version or graph not in on_device.GRAPH_NAMES:
            raise Http404
        graph_path = model.get_graph_path(graph)
        headers = {
            "Content-Type": "application/octet-stream",
            "Cache-Control": "private, max-age=31536000, immutable",
        }
        if re_accepts_gzip.search(request.headers.get("Accept-Encoding", "")):
            headers["Content-Encoding"] = "gzip"
            return HttpResponse(on_device.compress_graph(graph_path), headers=headers)
        return HttpResponse(graph_path.read_bytes(), headers=headers)


class OutputsView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Upload the graph outputs instead of an image",
        parameters=[UploadSerializer],
        request=OutputsSerializer,
        responses={202: IntervalSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, session_id: UUID) -> HttpResponse:
        def read_outputs() -> ingest.DeviceOutputs:
            return ingest.DeviceOutputs(**validate_data(OutputsSerializer, request.data))

        return handle_upload(request, session_id, read_outputs, is_on_device=True)


class FramingView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Get framing advice for the latest observation",
        parameters=[ImageSizeSerializer],
        responses={200: FramingSerializer, **ERROR_RESPONSES},
    )
    def get(self, request: Request, session_id: UUID) -> Response:
        session = get_own_session_or_404(request, session_id)
        frame_size = validate_data(ImageSizeSerializer, request.query_params)
        return Response(
            {
                "advice": framing.get_framing_advice(
                    session, frame_size["width"], frame_size["height"]
                )
            }
        )
