import io
from datetime import timedelta

import pytest
from django.utils import timezone
from PIL import Image

from lms_fer.lessons.models import MediaFile, VideoOrigin
from lms_fer.lessons.services import content, media, media_worker, moments, uploads
from lms_fer.lessons.views import files
from tests.support import lesson_media
from tests.support.lesson_media import create_slides, create_video

VIDEO = create_video(100)
CAPTIONS = b"WEBVTT\n\n00:05.000 --> 00:09.000\nFirst\n\n01:10.000 --> 01:15.000\nSecond\n"
VIDEO_URL = "https://media.example.edu/week1.mp4"


def get_center_pixel(response):
    image = Image.open(io.BytesIO(response.getvalue())).convert("RGB")
    return image.getpixel((image.width // 2, image.height // 2))


def list_directories(media_root):
    return sorted(media_root.glob("lessons/*"))


def test_interrupted_upload_resumes_and_serves_bounded_ranges_to_members(site_fixture, monkeypatch):
    instructor, activity = site_fixture.instructor, site_fixture.activity
    arguments = (instructor, activity, "video", "week1.webm", VIDEO)
    upload_id = lesson_media.start_upload(*arguments, fingerprint="1").json()["id"]
    lesson_media.upload_chunk(instructor, upload_id, 0, VIDEO[:500])
    assert lesson_media.complete_upload(instructor, upload_id).json()["code"] == "upload_incomplete"
    assert not content.get_lesson(activity).has_video

    resumed = lesson_media.start_upload(*arguments, fingerprint="1").json()
    assert (resumed["id"], resumed["received_bytes"]) == (upload_id, 500)
    for offset, chunk, status in [
        (600, VIDEO[600:], 409),
        (500, VIDEO, 409),
        (0, bytes(uploads.MAX_CHUNK_BYTES + 1), 413),
        (300, VIDEO[300:], 204),
        (300, VIDEO[300:], 204),
    ]:
        assert lesson_media.upload_chunk(instructor, upload_id, offset, chunk).status_code == status
    for _ in range(2):
        assert lesson_media.complete_upload(instructor, upload_id).json() == {"progress": 1}

    lesson = content.get_lesson(activity)
    assert lesson.duration_seconds == 100
    browser = site_fixture.unconsented_learner.browser
    assert browser.get(lesson.video_url).getvalue() == VIDEO
    monkeypatch.setattr(files, "MAX_RANGE_BYTES", 100)
    size = len(VIDEO)
    for header, start, stop in [("10-19", 10, 20), ("50-", 50, 150), ("-5", size - 5, size)]:
        response = browser.get(lesson.video_url, headers={"Range": f"bytes={header}"})
        assert (response.status_code, response.getvalue()) == (206, VIDEO[start:stop])
        assert response["Content-Range"] == f"bytes {start}-{stop - 1}/{size}"
        assert response["Content-Length"] == str(stop - start)
    assert browser.get(lesson.video_url, headers={"Range": f"bytes={size}-"}).status_code == 416
    assert site_fixture.other_instructor.browser.get(lesson.video_url).status_code == 404


def test_upload_of_a_changed_file_starts_again(site_fixture):
    arguments = (site_fixture.instructor, site_fixture.activity, "video", "week1.webm", VIDEO)
    upload_id = lesson_media.start_upload(*arguments, fingerprint="1").json()["id"]
    lesson_media.upload_chunk(site_fixture.instructor, upload_id, 0, VIDEO[:500])
    assert lesson_media.start_upload(*arguments, fingerprint="2").json()["received_bytes"] == 0
    assert lesson_media.upload_chunk(site_fixture.instructor, upload_id, 0, b"x").status_code == 404


@pytest.mark.parametrize(
    ("kind", "name", "create_data", "code"),
    [
        ("video", "a.avi", lambda: VIDEO, "unplayable_format"),
        ("video", "a.mp4", lambda: b"", "empty_file"),
        ("video", "a.mp4", create_slides, "unreadable_video"),
        ("video", "a.mp4", lambda: create_video(2, "mp4", "mpeg4"), "unplayable_codec"),
        ("video", "a.mp4", lambda: create_video(2, "mp4", "h264", "yuv444p"), "unplayable_codec"),
        (
            "video",
            "a.webm",
            lambda: create_video(2, "matroska", audio_codec="pcm_s16le"),
            "unplayable_codec",
        ),
        ("video", "a.webm", lambda: VIDEO[: len(VIDEO) // 2], "truncated_video"),
        ("slides", "a.pdf", lambda: VIDEO, "unreadable_slides"),
        ("slides", "a.pdf", lesson_media.create_encrypted_slides, "encrypted_pdf"),
        ("slides", "a.pdf", lambda: create_slides(501), "too_many_slides"),
        ("captions", "a.vtt", lambda: bytes(2 * 1024**2 + 1), "file_too_large"),
    ],
)
def test_unusable_file_is_refused_and_deleted(upload, media_root, kind, name, create_data, code):
    assert upload(kind, name, create_data()).json()["code"] == code
    assert not MediaFile.objects.exists()
    assert list_directories(media_root) == []


@pytest.mark.parametrize(
    "options",
    [
        {"container_format": "mp4", "codec": "h264"},
        {"container_format": "mp4", "codec": "h264", "audio_codec": "aac"},
        {"live": "1"},
        {"live": "1", "audio_codec": "libopus"},
    ],
    ids=["h264", "h264 and aac", "recording without a declared duration", "recording with opus"],
)
def test_playable_video_gets_its_duration(site_fixture, upload, options):
    upload("video", "a.MP4", create_video(20, **options))
    assert content.get_lesson(site_fixture.activity).duration_seconds == pytest.approx(20, abs=1)
    frame_path = media.get_or_extract_frame(MediaFile.objects.get(), 15)
    gray_level = Image.open(frame_path).convert("L").getpixel((0, 0))
    assert gray_level == pytest.approx(15 * lesson_media.GRAY_LEVELS_PER_SECOND, abs=2)


def test_slides_of_several_render_batches_are_attached_whole_and_in_order(
    site_fixture, monkeypatch
):
    monkeypatch.setattr(uploads, "RENDER_BATCH_MILLISECONDS", 0)
    instructor, activity, slides = site_fixture.instructor, site_fixture.activity, create_slides(3)
    response = lesson_media.start_upload(instructor, activity, "slides", "a.pdf", slides)
    upload_id = response.json()["id"]
    lesson_media.upload_chunk(instructor, upload_id, 0, slides)
    for rendered_count in (1, 2, 3):
        assert not MediaFile.objects.get().is_ready
        response = instructor.request_api("post", f"uploads/{upload_id}/complete/")
        assert response.json()["progress"] == pytest.approx(rendered_count / 3, abs=0.01)
    slide_file = MediaFile.objects.get(is_ready=True)
    assert len(slide_file.slide_texts) == 3
    for slide_number, expected_color in enumerate(lesson_media.SLIDE_COLORS, 1):
        image = Image.open(media_worker.get_slide_path(slide_file.directory, slide_number))
        assert image.getpixel((800, 450)) == pytest.approx(expected_color, abs=10)


def test_decoder_timeout_and_full_disk_are_refused(upload, monkeypatch):
    monkeypatch.setattr(media, "WORKER_TIMEOUT_SECONDS", 0)
    assert upload("slides", "a.pdf", create_slides()).json()["code"] == "decoding_timeout"
    monkeypatch.setattr(uploads, "RESERVED_DISK_BYTES", 2**62)
    assert upload("slides", "a.pdf", create_slides()).json()["code"] == "insufficient_storage"


def test_replacement_and_removal_need_confirmation_and_leave_no_files(
    site_fixture, upload, media_root, django_capture_on_commit_callbacks
):
    activity = site_fixture.activity
    upload("captions", "old.vtt", CAPTIONS)
    assert upload("captions", "new.vtt", CAPTIONS).json()["code"] == "content_exists"
    assert upload("captions", "bad.vtt", b"notes", replace=True).status_code == 422
    assert content.get_lesson(activity).captions.name == "old.vtt"
    upload("captions", "new.vtt", CAPTIONS, replace=True)
    assert list_directories(media_root) == [MediaFile.objects.get(name="new.vtt").directory]

    path = f"/activities/{activity.pk}/content/captions/remove/"
    assert "new.vtt" in site_fixture.instructor.browser.post(path).text
    assert content.get_lesson(activity).captions
    with django_capture_on_commit_callbacks(execute=True):
        site_fixture.instructor.browser.post(path, {"confirmed": "true"})
    assert list_directories(media_root) == []


def test_cleanup_deletes_abandoned_uploads_and_keeps_attached_files(
    site_fixture, upload, media_root
):
    upload("captions", "a.vtt", CAPTIONS)
    instructor = site_fixture.instructor
    response = lesson_media.start_upload(instructor, site_fixture.activity, "video", "a.mp4", VIDEO)
    lesson_media.upload_chunk(instructor, response.json()["id"], 0, VIDEO[:500])
    uploads.delete_unused_files()
    assert len(list_directories(media_root)) == 2
    MediaFile.objects.update(updated_at=timezone.now() - timedelta(days=2))
    uploads.delete_unused_files()
    assert list_directories(media_root) == [MediaFile.objects.get(name="a.vtt").directory]


def test_moment_has_the_frame_slide_and_words_of_its_position(site_fixture, upload):
    activity, browser = site_fixture.activity, site_fixture.instructor.browser
    upload("slides", "a.pdf", create_slides())
    assert content.get_lesson(activity).duration_seconds == 180
    assert [moments.get_moment(activity, time).slide_number for time in (59, 60)] == [1, 2]

    upload("video", "a.webm", VIDEO)
    upload("captions", "a.vtt", CAPTIONS)
    assert moments.get_moment(activity, 60).slide_number is None
    path = f"/activities/{activity.pk}/content/slide-times/"
    form = browser.post(path, {"slide_1": "soon", "slide_2": "1:41"}).context["form"]
    assert set(form.errors) == {"slide_1", "slide_2"}
    browser.post(path, {"slide_1": "0:00", "slide_2": "", "slide_3": "1:05"})

    assert moments.get_moment(activity, 0, 100).transcript == "First Second"
    moment = site_fixture.instructor.get(
        f"activities/{activity.pk}/moment/?start_seconds=68"
    ).json()
    assert (moment["slide_number"], moment["transcript"]) == (3, "Second")
    slide_pixel = get_center_pixel(site_fixture.learner.browser.get(moment["slide_url"]))
    assert slide_pixel == pytest.approx(lesson_media.SLIDE_COLORS[2], abs=6)
    gray_level = get_center_pixel(browser.get(moment["frame_url"]))[0]
    assert gray_level == pytest.approx(68 * lesson_media.GRAY_LEVELS_PER_SECOND, abs=2)
    assert browser.get(moments.get_moment(activity, 500).frame_url).status_code == 200
    assert site_fixture.learner.browser.get(moment["frame_url"]).status_code == 404


def test_video_url_plays_only_while_an_admin_allows_its_origin(site_fixture):
    activity, browser = site_fixture.activity, site_fixture.instructor.browser
    path = f"/activities/{activity.pk}/content/video-url/"
    fields = {"url": VIDEO_URL, "duration_seconds": 600}
    assert "url" in browser.post(path, fields).context["url_form"].errors

    admin_browser = site_fixture.admin.browser
    for origin in ("https://*.example.edu", "media.example.edu", "https://Media.example.edu:443/x"):
        admin_browser.post("/console/video-sites/", {"origin": origin})
    video_origin = VideoOrigin.objects.get()
    assert video_origin.origin == "https://media.example.edu"
    assert "duration_seconds" in browser.post(path, {"url": VIDEO_URL}).context["url_form"].errors
    browser.post(path, fields)
    browser.post(path, {**fields, "url": VIDEO_URL + "?unconfirmed"})

    page = site_fixture.learner.browser.get(f"/activities/{activity.pk}/")
    assert f'src="{VIDEO_URL}"' in page.text
    assert page["Content-Security-Policy"].endswith("media-src 'self' https://media.example.edu")
    admin_browser.post(f"/console/video-sites/{video_origin.pk}/remove/", {"confirmed": "true"})
    page = site_fixture.learner.browser.get(f"/activities/{activity.pk}/")
    assert "media.example.edu" not in page["Content-Security-Policy"]
