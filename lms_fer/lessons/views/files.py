"""Serves lesson media to the members of its course."""

import io
import re
from pathlib import Path
from uuid import UUID

from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_safe

from lms_fer.lessons import permissions
from lms_fer.lessons.models import MediaKind
from lms_fer.lessons.services import captions, media, media_worker

# A player requests the rest after a shorter response, so a seek wastes at most this much.
MAX_RANGE_BYTES = 4 * 1024**2
RANGE_PATTERN = re.compile(r"bytes=(\d{1,18})-(\d{1,18})?|bytes=-(\d{1,18})")


class FileRange(io.RawIOBase):
    """A non-seekable stream of the bytes of `path` in `byte_range`."""

    def __init__(self, path: Path, byte_range: range) -> None:
        self.file = path.open("rb")
        self.file.seek(byte_range.start)
        self.remaining_bytes = len(byte_range)

    def read(self, size: int = -1) -> bytes:
        data = self.file.read(self.remaining_bytes if size < 0 else min(size, self.remaining_bytes))
        self.remaining_bytes -= len(data)
        return data

    def close(self) -> None:
        self.file.close()


def parse_range(header: str, size_bytes: int) -> range | None:
    """Return the bytes to serve, which are empty if `header` is unsatisfiable.

    Returns None unless `header` is a single byte range; RFC 9110 lets a server ignore it.
    """
    match = RANGE_PATTERN.fullmatch(header)
    if match is None:
        return None
    first_byte, last_byte, suffix_length = match.groups()
    start = max(0, size_bytes - int(suffix_length)) if suffix_length else int(first_byte)
    stop = int(last_byte) + 1 if last_byte else size_bytes
    return range(start, min(stop, size_bytes, start + MAX_RANGE_BYTES))


def require_file(path: Path) -> Path:
    if not path.exists():
        raise Http404
    return path


@require_safe
def serve_video(request: HttpRequest, file_id: UUID) -> HttpResponseBase:
    video = permissions.get_visible_file_or_404(request, file_id, MediaKind.VIDEO)
    byte_range = parse_range(request.headers.get("Range", ""), video.size_bytes)
    headers = {"Accept-Ranges": "bytes", "ETag": f'"{video.pk.hex}"'}
    if byte_range is None:
        status, byte_range = 200, range(video.size_bytes)
    elif byte_range:
        status = 206
        headers["Content-Range"] = f"bytes {byte_range[0]}-{byte_range[-1]}/{video.size_bytes}"
    else:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{video.size_bytes}"})
    headers["Content-Length"] = str(len(byte_range))
    body_range = range(0) if request.method == "HEAD" else byte_range
    stream = FileRange(require_file(video.source_path), body_range)
    return FileResponse(stream, status=status, content_type=video.content_type, headers=headers)


@require_safe
def serve_captions(request: HttpRequest, file_id: UUID) -> HttpResponse:
    caption_file = permissions.get_visible_file_or_404(request, file_id, MediaKind.CAPTIONS)
    return HttpResponse(
        captions.format_webvtt(caption_file.cues), content_type="text/vtt; charset=utf-8"
    )


@require_safe
def serve_slide(request: HttpRequest, file_id: UUID, slide_number: int) -> FileResponse:
    slides = permissions.get_visible_file_or_404(request, file_id, MediaKind.SLIDES)
    if slide_number > len(slides.slide_texts):
        raise Http404
    slide_path = require_file(media_worker.get_slide_path(slides.directory, slide_number))
    return FileResponse(slide_path.open("rb"), content_type="image/webp")


@require_safe
def serve_frame(request: HttpRequest, file_id: UUID, seconds: int) -> FileResponse:
    """Serve a frame to instructors only, because each uncached one runs a decoder."""
    video = permissions.get_taught_file_or_404(
        request,
        file_id,
        kind=MediaKind.VIDEO,
        is_ready=True,
        activity__content__duration_seconds__gte=seconds,
    )
    frame_path = media.get_or_extract_frame(video, seconds)
    return FileResponse(frame_path.open("rb"), content_type="image/webp")
