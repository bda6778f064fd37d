import pytest
from hypothesis import given
from hypothesis import strategies as st

from lms_fer.exceptions import RequestError
from lms_fer.lessons.services.captions import Cue, format_webvtt, parse_captions

SRT = "1\n00:00:01,000 --> 00:00:02,500\nCafé <i>mẫu</i>\n\n2\n00:01:00,000 --> 00:01:02,000\nb\n"
VTT = "WEBVTT\n\n01:00.000 --> 01:02.000\nb\n\n00:01.000 --> 00:02.500\n<v Ann>Café mẫu\n"


@pytest.mark.parametrize("text", [SRT, VTT], ids=["srt", "vtt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_captions_as_editors_save_them_give_the_same_cues(text, encoding, newline):
    data = text.replace("\n", newline).encode(encoding)
    assert parse_captions(data) == [(1, 2.5, "Café mẫu"), (60, 62, "b")]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (SRT.replace("ẫ", "a").encode("cp1252"), "captions_not_utf8"),
        (b"Lecture notes\n", "no_captions"),
        (b"WEBVTT\n", "no_captions"),
        (SRT.replace("00:01:02,000", "soon").encode(), "invalid_caption"),
        (SRT.replace("00:01:02,000", "00:00:02,000").encode(), "invalid_caption"),
    ],
)
def test_unreadable_captions_are_refused_instead_of_partly_read(data, code):
    with pytest.raises(RequestError) as error:
        parse_captions(data)
    assert error.value.code == code


@given(st.text("ab<>&-; é", min_size=1).map(str.strip).filter(bool))
def test_caption_text_stays_text_in_the_served_file(text):
    cues = [Cue(1.25, 3700, text)]
    assert parse_captions(format_webvtt(cues).encode()) == cues
