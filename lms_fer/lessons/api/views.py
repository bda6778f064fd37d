from uuid import UUID

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lms_fer.api import ERROR_RESPONSES, UnreadBodyParser, validate_data
from lms_fer.courses.permissions import AllowLimitedTokenMixin, get_taught_activity_or_404
from lms_fer.exceptions import RequestError
from lms_fer.lessons import permissions
from lms_fer.lessons.api import serializers
from lms_fer.lessons.services import content, events, meetings, moments, uploads

EMPTY_RESPONSES = {204: None, **ERROR_RESPONSES}


class PlaybackView(AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Report the played spans of a video",
        request=serializers.PlaybackSerializer,
        responses=EMPTY_RESPONSES,
    )
    def post(self, request: Request, activity_id: int) -> Response:
        enrollment, activity = permissions.get_enrollment_and_activity_or_404(request, activity_id)
        data = validate_data(serializers.PlaybackSerializer, request.data)
        spans = [events.Span(**span) for span in data["spans"]]
        events.store_spans(enrollment, activity, spans, data["duration_seconds"], data["sent_at"])
        return Response(status=204)


class ConfusionView(AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary='Signal "I\'m lost"',
        request=serializers.ConfusionSerializer,
        responses=EMPTY_RESPONSES,
    )
    def post(self, request: Request, activity_id: int) -> Response:
        enrollment, activity = permissions.get_enrollment_and_activity_or_404(request, activity_id)
        position = validate_data(serializers.ConfusionSerializer, request.data)["position"]
        events.store_confusion(enrollment, activity, position)
        return Response(status=204)


class UploadListView(APIView):
    @extend_schema(
        summary="Start or resume the upload of a video, captions or slides",
        request=serializers.UploadStartSerializer,
        responses={201: serializers.UploadStateSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, activity_id: int) -> Response:
        activity = get_taught_activity_or_404(request, activity_id)
        upload = uploads.start_upload(
            activity, **validate_data(serializers.UploadStartSerializer, request.data)
        )
        state = {
            "id": upload.pk,
            "received_bytes": uploads.get_received_bytes(upload),
            "max_chunk_bytes": uploads.MAX_CHUNK_BYTES,
        }
        return Response(state, 201)


class UploadView(APIView):
    parser_classes = [UnreadBodyParser]

    @extend_schema(
        summary="Upload a chunk",
        parameters=[serializers.ChunkSerializer],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses=EMPTY_RESPONSES,
    )
    def put(self, request: Request, file_id: UUID) -> Response:
        upload = permissions.get_taught_file_or_404(request, file_id)
        offset = validate_data(serializers.ChunkSerializer, request.query_params)["offset"]
        byte_count = int(request.headers.get("Content-Length") or 0)
        if not 0 < byte_count <= uploads.MAX_CHUNK_BYTES:
            raise RequestError(
                413 if byte_count else 411,
                "invalid_chunk_size",
                f"Content-Length is {byte_count}; it must be from 1 to {uploads.MAX_CHUNK_BYTES}.",
            )
        uploads.write_chunk(upload, offset, request.read())
        return Response(status=204)

    @extend_schema(summary="Cancel an incomplete upload", responses=EMPTY_RESPONSES)
    def delete(self, request: Request, file_id: UUID) -> Response:
        uploads.cancel_upload(permissions.get_taught_file_or_404(request, file_id))
        return Response(status=204)


class UploadCompletionView(APIView):
    @extend_schema(
        summary="Validate an upload and attach it to its activity",
        request=None,
        responses={200: serializers.UploadProgressSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, file_id: UUID) -> Response:
        upload = permissions.get_taught_file_or_404(request, file_id)
        return Response({"progress": uploads.complete_upload(upload)})


class MomentView(APIView):
    @extend_schema(
        summary="Get the frame, slide and transcript at a point of a lesson",
        parameters=[serializers.MomentQuerySerializer],
        responses={200: serializers.MomentSerializer, **ERROR_RESPONSES},
    )
    def get(self, request: Request, activity_id: int) -> Response:
        lesson = content.get_lesson(get_taught_activity_or_404(request, activity_id))
        query = validate_data(serializers.MomentQuerySerializer, request.query_params)
        if query["start_seconds"] is None:
            moment = moments.build_meeting_moment(lesson, query["at"])
        else:
            moment = moments.build_moment(lesson, query["start_seconds"], query["end_seconds"])
        return Response(serializers.MomentSerializer(moment).data)


class MeetingView(APIView):
    @extend_schema(
        summary="Get a live class, with its marks and its count of lost learners",
        responses={200: serializers.MeetingSerializer, **ERROR_RESPONSES},
    )
    def get(self, request: Request, meeting_id: int) -> Response:
        meeting = permissions.get_taught_meeting_or_404(request, meeting_id)
        context = {"viewer": request.user}
        return Response(serializers.MeetingSerializer(meeting, context=context).data)


class MarkListView(APIView):
    @extend_schema(
        summary="Mark the current moment of a live class",
        request=serializers.MarkSerializer,
        responses={201: serializers.MarkSerializer, **ERROR_RESPONSES},
    )
    def post(self, request: Request, meeting_id: int) -> Response:
        meeting = permissions.get_taught_meeting_or_404(request, meeting_id)
        mark = meetings.add_mark(meeting, **validate_data(serializers.MarkSerializer, request.data))
        return Response(serializers.MarkSerializer(mark).data, 201)


class SlideChangeView(APIView):
    @extend_schema(
        summary="Record the slide that a live class shows now",
        request=serializers.SlideChangeSerializer,
        responses=EMPTY_RESPONSES,
    )
    def post(self, request: Request, meeting_id: int) -> Response:
        meeting = permissions.get_taught_meeting_or_404(request, meeting_id)
        meetings.record_slide_change(
            meeting, **validate_data(serializers.SlideChangeSerializer, request.data)
        )
        return Response(status=204)
