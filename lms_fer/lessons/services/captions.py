"""Parsing of WebVTT and SRT files to cues, and serialization of cues to WebVTT."""

import io
from collections.abc import Iterable
from typing import NamedTuple

import webvtt
from django.utils.translation import gettext as _

from lms_fer.lessons.services.media import UnusableFileError


class Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    text: str


def read_document(data: bytes) -> webvtt.WebVTT:
    """Parse `data` as WebVTT, or as SRT if it has no WebVTT header, whatever its file name."""
    try:
        return webvtt.from_buffer(io.BytesIO(data), format="vtt")
    except webvtt.MalformedFileError:
        return webvtt.from_buffer(io.BytesIO(data), format="srt")


def parse_captions(data: bytes) -> list[Cue]:
    """Return the cues of `data` in time order. Raises UnusableFileError rather than omit one."""
    try:
        document = read_document(data)
    except UnicodeDecodeError:
        detail = _("The captions are not UTF-8 text. Save the file with the encoding UTF-8.")
        raise UnusableFileError("captions_not_utf8", detail) from None
    except webvtt.MalformedFileError:
        document = webvtt.WebVTT()
    except webvtt.MalformedCaptionError as error:
        raise build_invalid_caption_error(str(error)) from None
    if document.parse_issues:
        raise build_invalid_caption_error(str(document.parse_issues[0]))
    cues = []
    for caption in document.captions:
        if caption.end_time < caption.start_time:
            raise build_invalid_caption_error(f"{caption.start} --> {caption.end}")
        lines = [line.strip() for line in caption.text.replace("\0", "").splitlines()]
        if text := "\n".join(filter(None, lines)):
            cues.append(
                Cue(caption.start_in_milliseconds / 1000, caption.end_in_milliseconds / 1000, text)
            )
    if not cues:
        detail = _("No captions were found in this file. Upload a WebVTT (.vtt) or SRT file.")
        raise UnusableFileError("no_captions", detail)
    return sorted(cues, key=lambda cue: cue.start_seconds)


def build_invalid_caption_error(cause: str) -> UnusableFileError:
    detail = _("A caption cannot be read (%(cause)s). Correct it and upload the file again.")
    return UnusableFileError("invalid_caption", detail % {"cause": cause[:200]})


def format_webvtt(cues: Iterable[Cue]) -> str:
    captions = [webvtt.Caption(start, end, webvtt.escape(text)) for start, end, text in cues]
    return webvtt.WebVTT(captions=captions).content
