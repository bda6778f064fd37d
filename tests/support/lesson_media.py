"""Generated lesson files, and an uploader for them."""

import io

import av
import numpy as np
from PIL import Image

SLIDE_COLORS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
# The gray level of a generated frame, per second of its position.
GRAY_LEVELS_PER_SECOND = 0.4
AUDIO_SAMPLE_RATE = 8000


def add_audio_track(container, codec, seconds):
    stream = container.add_stream(codec, rate=AUDIO_SAMPLE_RATE, layout="mono")
    samples = np.sin(np.arange(seconds * AUDIO_SAMPLE_RATE, dtype=np.float32) / 4)
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = AUDIO_SAMPLE_RATE
    frame.pts = 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode())


def create_video(
    seconds=20,
    container_format="webm",
    codec="libvpx",
    pix_fmt="yuv420p",
    audio_codec=None,
    **options,
):
    """Return a video with one frame per second, whose gray level encodes its position."""
    output = io.BytesIO()
    with av.open(output, "w", container_format, options=options) as container:
        stream = container.add_stream(codec, rate=1, width=64, height=36, pix_fmt=pix_fmt)
        stream.codec_context.gop_size = 10
        if audio_codec:
            add_audio_track(container, audio_codec, seconds)
        for second in range(seconds):
            pixels = np.full((36, 64, 3), round(second * GRAY_LEVELS_PER_SECOND), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return output.getvalue()


def create_slides(slide_count=3):
    output = io.BytesIO()
    pages = [Image.new("RGB", (32, 18), SLIDE_COLORS[index % 3]) for index in range(slide_count)]
    pages[0].save(output, "PDF", save_all=True, append_images=pages[1:])
    return output.getvalue()


def create_encrypted_slides():
    """Return a PDF whose security handler rejects the empty password."""
    entries = b"/Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s>" % (b"01" * 32, b"02" * 32)
    return create_slides().replace(b"trailer\n<<", b"trailer\n<< /Encrypt << %s >>" % entries)


def start_upload(user, activity, kind, name, data, **fields):
    body = {"kind": kind, "name": name, "size_bytes": len(data), **fields}
    return user.request_api("post", f"activities/{activity.pk}/uploads/", body)


def upload_chunk(user, upload_id, offset, chunk):
    path = f"/api/v1/uploads/{upload_id}/?offset={offset}"
    return user.api.put(path, chunk, content_type="application/octet-stream")


def complete_upload(user, upload_id):
    """Return the first response that is an error or has a progress of 1."""
    while True:
        response = user.request_api("post", f"uploads/{upload_id}/complete/")
        if response.json().get("progress", 1) == 1:
            return response


def upload_file(user, activity, kind, name, data, **fields):
    """Upload `data` in one chunk, and return the last response."""
    response = start_upload(user, activity, kind, name, data, **fields)
    if response.status_code != 201:
        return response
    upload_chunk(user, response.json()["id"], 0, data)
    return complete_upload(user, response.json()["id"])
