"""Decodes an uploaded video or PDF. `media.run_worker` runs this file in a subprocess.

Usage: media_worker.py TASK SOURCE_PATH [ARGUMENT...]. Prints the result as JSON, or
`{"error": code, ...}` for an unusable file. It imports no Django, so it starts quickly.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from lms_fer_ml import subprocesses

MAX_MEMORY_BYTES = 2 * 1024**3
MAX_SLIDE_COUNT = 500
MAX_SLIDE_TEXT_LENGTH = 2000
SLIDE_SIZE_PIXELS = 1600
FRAME_SIZE_PIXELS = 640
TAIL_SECONDS = 5
# The video and audio codecs that current Chrome, Firefox and Safari play, by container.
PLAYABLE_CODECS = {
    "video/mp4": {"h264", "vp9", "av1", "aac", "mp3", "opus", "flac"},
    "video/webm": {"vp8", "vp9", "av1", "opus", "vorbis"},
}
PLAYABLE_H264_PIXEL_FORMATS = {"yuv420p", "yuvj420p"}

type Result = dict[str, Any]


def get_slide_path(directory: Path, slide_number: int) -> Path:
    return directory / f"slide-{slide_number}.webp"


def get_frame_path(directory: Path, seconds: int) -> Path:
    return directory / f"frame-{seconds}.webp"


def save_image(image: Any, path: Path) -> None:
    """Write `image` atomically, because a concurrent request may read or write `path`."""
    temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
    image.save(temporary_path, "WEBP", quality=85, method=2)
    temporary_path.replace(path)


def open_video(source_path: Path) -> Any:
    import av

    # Other demuxers, such as HLS and concat, would open the files and URLs that the upload names.
    return av.open(str(source_path), options={"format_whitelist": "mov,matroska"})


def find_unplayable_codec(streams: list[Any], content_type: str) -> str | None:
    for stream in streams:
        if stream.codec_context is None:
            return "unknown"
        codec_name = stream.codec_context.codec.canonical_name
        if codec_name not in PLAYABLE_CODECS[content_type]:
            return codec_name
        if codec_name == "h264" and stream.codec_context.pix_fmt not in PLAYABLE_H264_PIXEL_FORMATS:
            return f"h264 {stream.codec_context.pix_fmt}"
    return None


def probe_video(source_path: Path) -> Result:
    """Return the `content_type` and `duration_seconds` of a complete video that browsers play."""
    import av

    with open_video(source_path) as container:
        content_type = "video/webm" if "webm" in container.format.name else "video/mp4"
        video_stream = container.streams.best("video")
        if video_stream is None or video_stream.disposition & av.stream.Disposition.attached_pic:
            return {"error": "no_video_track"}
        streams = [video_stream, *container.streams.audio[:1]]
        if codec_name := find_unplayable_codec(streams, content_type):
            return {"error": "unplayable_codec", "codec": codec_name}
        next(container.decode(video_stream))
        # A browser's own recording declares no duration, so all of its packets are read.
        declared_seconds = (container.duration or 0) / av.time_base
        if declared_seconds > TAIL_SECONDS:
            container.seek(int((declared_seconds - TAIL_SECONDS) * av.time_base))
        end_seconds = max(
            (
                float((packet.pts + (packet.duration or 0)) * packet.time_base)
                for packet in container.demux(streams)
                if packet.pts is not None
            ),
            default=0,
        )
        if end_seconds < declared_seconds - TAIL_SECONDS:
            return {"error": "truncated_video"}
        return {"content_type": content_type, "duration_seconds": declared_seconds or end_seconds}


def extract_frame(source_path: Path, seconds_argument: str) -> Result:
    """Save the frame that is displayed at `seconds_argument` beside `source_path`."""
    import av

    seconds = int(seconds_argument)
    with open_video(source_path) as container:
        container.seek(seconds * av.time_base)
        frames = container.decode(container.streams.best("video"))
        displayed_frame = next(frames)
        for frame in frames:
            if frame.time > seconds:
                break
            displayed_frame = frame
        image = displayed_frame.to_image().rotate(displayed_frame.rotation, expand=True)
    image.thumbnail((FRAME_SIZE_PIXELS, FRAME_SIZE_PIXELS))
    save_image(image, get_frame_path(source_path.parent, seconds))
    return {}


def render_slides(
    source_path: Path, first_index_argument: str, milliseconds_argument: str
) -> Result:
    """Render pages from `first_index_argument` for `milliseconds_argument`. Return their texts."""
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(source_path)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            return {"error": "encrypted_pdf"}
        raise
    if len(document) > MAX_SLIDE_COUNT:
        return {"error": "too_many_slides", "count": len(document), "limit": MAX_SLIDE_COUNT}
    deadline = time.monotonic() + int(milliseconds_argument) / 1000
    texts = []
    for index in range(int(first_index_argument), len(document)):
        page = document[index]
        image = page.render(scale=SLIDE_SIZE_PIXELS / max(page.get_size())).to_pil()
        save_image(image, get_slide_path(source_path.parent, index + 1))
        # PostgreSQL cannot store NUL in JSON.
        words = page.get_textpage().get_text_bounded().replace("\0", "").split()
        texts.append(" ".join(words)[:MAX_SLIDE_TEXT_LENGTH])
        page.close()
        if time.monotonic() > deadline:
            break
    return {"slide_count": len(document), "texts": texts}


def main(task_name: str, source_path: str, *arguments: str) -> None:
    subprocesses.set_resource_limits(MAX_MEMORY_BYTES)
    tasks: dict[str, Any] = {
        task.__name__: task for task in (probe_video, extract_frame, render_slides)
    }
    print(json.dumps(tasks[task_name](Path(source_path), *arguments)))


if __name__ == "__main__":
    main(*sys.argv[1:])
