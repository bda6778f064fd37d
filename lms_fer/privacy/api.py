from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lms_fer.api import ERROR_RESPONSES
from lms_fer.courses import permissions
from lms_fer.courses.models import AuditAction
from lms_fer.courses.services import audit
from lms_fer.privacy.services import erasure, export


class ExportView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Export your own data", responses={200: OpenApiTypes.OBJECT, **ERROR_RESPONSES}
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        person = permissions.get_current_user(request)
        audit.record_event(person, AuditAction.EXPORT, detail="own data")
        return StreamingHttpResponse(
            export.stream_personal_data(person),
            content_type="application/json",
            headers={"Content-Disposition": 'attachment; filename="my-data.json"'},
        )


class ErasureView(permissions.AllowLimitedTokenMixin, APIView):
    @extend_schema(
        summary="Erase your sessions, observations and consents",
        responses={204: None, **ERROR_RESPONSES},
    )
    def delete(self, request: Request) -> Response:
        erasure.erase_personal_data(permissions.get_current_user(request))
        return Response(status=204)
