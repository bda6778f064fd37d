from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone
from PIL import Image

from lms_fer.capture.models import RATE_LIMIT_BURST, QueuedSnapshotImage, RateLimitBucket, Snapshot
from lms_fer.capture.services import worker
from lms_fer.courses.models import Site
from tests.support import face_images
from tests.support.face_images import FACE_JPEG, encode_image


def test_upload_queues_encrypted_image(site_fixture, session_id):
    response = site_fixture.learner.upload_snapshot(session_id)
    assert response.status_code == 202
    assert response.json() == {"interval_seconds": 10}
    assert site_fixture.learner.get_timeline(session_id) == []
    assert FACE_JPEG[200:232] not in bytes(QueuedSnapshotImage.objects.get().sealed)


def test_worker_stores_observation_and_deletes_image(site_fixture, session_id):
    site_fixture.learner.upload_snapshot(session_id, position=12.5)
    worker.process_snapshot_queue()
    (observation,) = site_fixture.learner.get_timeline(session_id)
    assert observation["status"] == "ok"
    assert observation["expression"] == "happiness"
    assert observation["position"] == 12.5
    assert observation["model"].startswith("ldfer-")
    assert not QueuedSnapshotImage.objects.exists()


def test_upload_with_duplicate_seq_is_idempotent(site_fixture, session_id):
    site_fixture.learner.upload_snapshot(session_id)
    assert (
        site_fixture.learner.upload_snapshot(session_id, image=face_images.BLACK_JPEG).status_code
        == 202
    )
    worker.process_snapshot_queue()
    assert (
        site_fixture.learner.upload_snapshot(session_id, image=b"", age_seconds=9999).status_code
        == 202
    )
    assert [row["status"] for row in site_fixture.learner.get_timeline(session_id)] == ["ok"]


INVALID_BODIES = {
    "empty": (lambda: b"", 400, "empty_image"),
    "text": (lambda: b"<html></html>", 415, "not_an_image"),
    "GIF": (lambda: encode_image(face_images.load_face_crop(), "GIF"), 415, "not_an_image"),
    "truncated JPEG": (lambda: FACE_JPEG[: len(FACE_JPEG) // 2], 400, "damaged_image"),
    "truncated PNG": (
        lambda: encode_image(face_images.load_face_crop(), "PNG")[:9000],
        400,
        "damaged_image",
    ),
    "truncated WebP": (
        lambda: encode_image(face_images.load_face_crop(), "WEBP")[:2000],
        400,
        "damaged_image",
    ),
    "over byte limit": (lambda: FACE_JPEG + bytes(10 * 1024 * 1024), 413, "image_too_large"),
    "over pixel limit": (
        lambda: encode_image(Image.new("1", (8000, 5001)), "PNG"),
        413,
        "too_many_pixels",
    ),
}


@pytest.mark.parametrize("case_name", INVALID_BODIES)
def test_upload_rejects_invalid_image_without_ending_session(site_fixture, session_id, case_name):
    build_body, expected_status, expected_code = INVALID_BODIES[case_name]
    response = site_fixture.learner.upload_snapshot(session_id, image=build_body())
    assert response.status_code == expected_status
    assert response.json()["code"] == expected_code
    assert site_fixture.learner.upload_snapshot(session_id).status_code == 202
    assert Snapshot.objects.count() == 1


@pytest.mark.parametrize(
    ("query", "expected_code", "parameter_name"),
    [
        ({"captured_at": "2027-01-04T09:30:00"}, "invalid", "captured_at"),
        ({"captured_at": "2027-13-45T09:30:00Z"}, "invalid", "captured_at"),
        ({"captured_at": "0001-01-01T00:00:00+14:00"}, "too_old", "captured_at"),
        ({"captured_at": "9999-12-31T23:59:59-12:00"}, "in_the_future", "captured_at"),
        ({"sent_at": "yesterday"}, "invalid", "sent_at"),
        ({"age_seconds": 3700}, "too_old", "captured_at"),
        ({"age_seconds": -900}, "in_the_future", "captured_at"),
        ({"seq": -1}, "invalid", "seq"),
        ({"seq": 2**70}, "invalid", "seq"),
        ({"position": "nan"}, "invalid", "position"),
        ({"position": "inf"}, "invalid", "position"),
    ],
)
def test_upload_rejects_invalid_query_parameter(
    site_fixture, session_id, query, expected_code, parameter_name
):
    response = site_fixture.learner.upload_snapshot(session_id, **query)
    assert response.status_code == 400
    assert response.json()["code"] == expected_code
    assert response.json()["detail"].startswith(parameter_name)


@pytest.mark.parametrize(
    ("captured_at", "expected_code", "expected_detail"),
    [
        ("2027-01-04T08:58:20Z", "too_old", "3700 s old; the maximum is 3600 s"),
        ("2027-01-04T10:01:30Z", "in_the_future", "90 s in the future; the maximum is 60 s"),
    ],
)
def test_timestamp_error_reports_value_and_limit(
    site_fixture, session_id, captured_at, expected_code, expected_detail
):
    response = site_fixture.learner.upload_snapshot(
        session_id, captured_at=captured_at, sent_at="2027-01-04T10:00:00Z"
    )
    assert response.json()["code"] == expected_code
    assert expected_detail in response.json()["detail"]


def test_upload_corrects_clock_skew_from_sent_at(site_fixture, session_id):
    request_start = timezone.now()
    site_fixture.learner.upload_snapshot(
        session_id, captured_at="2001-01-01T07:00:00 07:00", sent_at="2001-01-01T00:00:30Z"
    )
    received_at = Snapshot.objects.get().captured_at + timedelta(seconds=30)
    assert request_start <= received_at <= timezone.now()


def test_superseded_session_accepts_only_earlier_snapshots(site_fixture, session_id):
    captured_at = timezone.now().isoformat()
    new_session = site_fixture.learner.start_session(site_fixture.activity)
    assert (
        site_fixture.learner.upload_snapshot(session_id, 0, captured_at=captured_at).status_code
        == 202
    )
    assert site_fixture.learner.upload_snapshot(session_id, 1).status_code == 409
    assert site_fixture.learner.upload_snapshot(new_session).status_code == 202


def test_ended_session_rejects_later_snapshots(site_fixture, session_id):
    site_fixture.learner.request_api("post", f"sessions/{session_id}/end/")
    response = site_fixture.learner.upload_snapshot(session_id)
    assert response.status_code == 409
    assert response.json()["code"] == "session_ended"


def test_rate_limit_refills_at_twice_the_capture_rate_after_burst(site_fixture, session_id):
    Site.objects.update(interval_seconds=600)
    small_image = encode_image(face_images.load_face_crop().reduce(8))
    for seq in range(RATE_LIMIT_BURST):
        assert site_fixture.learner.upload_snapshot(session_id, seq, small_image).status_code == 202
    response = site_fixture.learner.upload_snapshot(
        site_fixture.learner.start_session(site_fixture.activity)
    )
    assert response.status_code == 429
    assert response["Retry-After"] == "300"
    assert site_fixture.learner.upload_snapshot(session_id, 0).status_code == 202
    RateLimitBucket.objects.update(counted_at=F("counted_at") - 600)
    status_codes = [
        site_fixture.learner.upload_snapshot(
            session_id, RATE_LIMIT_BURST + index, age_seconds=500
        ).status_code
        for index in range(3)
    ]
    assert status_codes == [202, 202, 429]


def test_upload_response_has_effective_interval_after_policy_change(site_fixture, session_id):
    site_path = "policy/"
    course_path = f"courses/{site_fixture.course.pk}/policy/"
    activity_path = f"activities/{site_fixture.activity.pk}/policy/"
    for path, interval_seconds, expected_interval_seconds in [
        (site_path, 30, 30),
        (course_path, 20, 20),
        (activity_path, 1, 1),
        (course_path, 600, 1),
        (activity_path, None, 600),
        (course_path, None, 30),
        (site_path, None, 10),
    ]:
        assert (
            site_fixture.admin.request_api(
                "patch", path, {"interval_seconds": interval_seconds}
            ).status_code
            == 200
        )
        assert (
            site_fixture.learner.upload_snapshot(session_id).json()["interval_seconds"]
            == expected_interval_seconds
        )


@pytest.mark.parametrize(
    ("body", "expected_code"),
    [
        ({"interval_seconds": 0}, "invalid"),
        ({"interval_seconds": 601}, "invalid"),
        ({"interval_seconds": 1.5}, "invalid"),
        ({}, "invalid"),
        ("[1]", "invalid"),
        ("{", "parse_error"),
        pytest.param("[" * 60_000, "parse_error", id="deep nesting"),
    ],
)
def test_policy_update_rejects_invalid_body(site_fixture, body, expected_code):
    response = site_fixture.admin.request_api("patch", "policy/", body)
    assert response.status_code == 400
    assert set(response.json()) == {"code", "detail"}
    assert response.json()["code"] == expected_code


def test_timeline_paginates_by_captured_at_then_seq(site_fixture, session_id):
    start_time = timezone.now() - timedelta(seconds=99)
    for seq, offset_seconds in [(4, 20), (0, 0), (3, 10), (1, 0), (2, 0)]:
        captured_at = (start_time + timedelta(seconds=offset_seconds)).isoformat()
        site_fixture.learner.upload_snapshot(
            session_id, seq, face_images.BLACK_JPEG, captured_at=captured_at
        )
    worker.process_snapshot_queue()
    sequence_numbers = []
    url = f"/api/v1/sessions/{session_id}/timeline/?limit=2"
    while url:
        page = site_fixture.learner.api.get(url).json()
        sequence_numbers += [row["seq"] for row in page["results"]]
        url = page["next"]
    assert sequence_numbers == [0, 1, 2, 3, 4]
