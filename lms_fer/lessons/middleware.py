"""Extends the CSP of pages that play a video from another origin."""

from django.http import HttpRequest, HttpResponse
from django.utils.csp import CSP, build_policy

from lms_fer.lessons.models import VideoOrigin
from lms_fer.middleware import Handler

EXTERNAL_VIDEO_FLAG = "lms_fer.external_video"


def allow_external_video(request: HttpRequest) -> None:
    request.META[EXTERNAL_VIDEO_FLAG] = True


def video_origin_middleware(get_response: Handler) -> Handler:
    """Append `media-src` to the CSP header. Must precede the middleware that sets the header."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.META.get(EXTERNAL_VIDEO_FLAG) and CSP.HEADER_ENFORCE in response:
            # All origins are listed, because a video URL may redirect to another of them.
            origins = VideoOrigin.objects.values_list("origin", flat=True)
            directive = build_policy({"media-src": [CSP.SELF, *origins]})
            response[CSP.HEADER_ENFORCE.value] += f"; {directive}"
        return response

    return middleware
