import copy
import gzip
import json

import onnx
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from lms_fer.capture.models import QueuedSnapshotImage, RateLimitBucket, Snapshot
from lms_fer.capture.services import backpressure, consent, ingest, on_device, worker
from lms_fer.courses.models import Notice, Site
from lms_fer_ml import images
from tests.support import face_images
from tests.support.factories import build_observation

NO_FACE_OUTPUTS = {"faces": 0, "face": None}


@pytest.fixture
def outputs(site_fixture, analyzer):
    Site.objects.update(analysis="prefer_device")
    (detection,) = analyzer.track_faces([images.decode_frame(face_images.FACE_JPEG)])
    model_version = site_fixture.learner.get("client/").json()["model"]["version"]
    frame_fields = {"model": model_version, "width": 320, "height": 240}
    return {**frame_fields, "faces": 1, "blank": False, "face": detection.face}


def set_site_analysis(site_fixture, analysis, mode="expression"):
    form_data = {"region": "elsewhere", "mode": mode, "analysis": analysis, "confirmed": "true"}
    site_fixture.admin.browser.post("/console/", form_data)


def test_on_device_outputs_match_server_analysis(site_fixture, session_id, outputs):
    # Equal times give both observations the same baseline.
    captured_at = timezone.now().isoformat()
    response = site_fixture.learner.upload_snapshot(
        session_id, 0, outputs=outputs, captured_at=captured_at
    )
    assert response.json() == {"interval_seconds": 10}
    assert not QueuedSnapshotImage.objects.exists()
    assert site_fixture.get_report()["expressions"]["happiness"] == 1
    site_fixture.learner.upload_snapshot(session_id, 5, captured_at=captured_at)
    worker.process_snapshot_queue()
    device_observation, server_observation = site_fixture.learner.get_timeline(session_id)
    assert device_observation["on_device"] is True
    assert server_observation["on_device"] is False
    for field_name in (
        "status",
        "expression",
        "probabilities",
        "yaw",
        "pitch",
        "engagement",
        "model",
    ):
        assert device_observation[field_name] == server_observation[field_name]
    assert [2 * coordinate for coordinate in device_observation["box"]] == pytest.approx(
        server_observation["box"], abs=2
    )


@pytest.mark.parametrize(
    ("faces", "blank", "expected_status"),
    [(0, False, "no_face"), (3, False, "multiple_faces"), (1, True, "unusable")],
)
def test_outputs_without_single_face_set_status(
    site_fixture, session_id, outputs, faces, blank, expected_status
):
    site_fixture.learner.upload_snapshot(
        session_id, outputs=outputs | NO_FACE_OUTPUTS | {"faces": faces, "blank": blank}
    )
    assert [row["status"] for row in site_fixture.learner.get_timeline(session_id)] == [
        expected_status
    ]


@pytest.mark.parametrize(
    "overrides",
    [
        {"probabilities": [0.5] * 8},
        {"probabilities": [1]},
        {"probabilities": [2, -1, 0, 0, 0, 0, 0, 0]},
        {"pose": [999, 0]},
        {"pose": ["NaN", 0]},
        {"score": True},
        {"measures": [10**400] * 8},
        {"occlusions": [0, 2]},
        {"box": [90, 90, 10, 10]},
        {"landmarks": [1] * 10},
    ],
)
def test_upload_rejects_face_with_invalid_shape_or_range(
    site_fixture, session_id, outputs, overrides
):
    response = site_fixture.learner.upload_snapshot(
        session_id, outputs=outputs | {"face": outputs["face"] | overrides}
    )
    assert response.status_code == 400
    assert response.json()["code"] == "invalid"
    assert next(iter(overrides)) in response.json()["detail"]
    assert not Snapshot.objects.exists()


def test_upload_rejects_inconsistent_outputs(site_fixture, session_id, outputs):
    for field_overrides in ({"face": None}, {"faces": 0}, {"blank": True}, {"width": 640}):
        assert (
            site_fixture.learner.upload_snapshot(
                session_id, outputs=outputs | field_overrides
            ).status_code
            == 400
        )


def test_fuzzed_outputs_never_cause_server_error_or_invalid_engagement(
    site_fixture, session_id, outputs
):
    json_values = st.recursive(
        st.none() | st.floats() | st.integers() | st.text(max_size=3), st.lists, max_leaves=8
    )

    @given(st.sampled_from([*outputs, *outputs["face"]]), json_values)
    def check_upload(field_name, value):
        body = copy.deepcopy(outputs)
        (body if field_name in body else body["face"])[field_name] = value
        response = site_fixture.learner.upload_snapshot(
            session_id, Snapshot.objects.count(), outputs=json.dumps(body)
        )
        assert response.status_code in (202, 400, 409)

    check_upload()
    assert all(
        0 <= (row["engagement"] or 0) <= 1 for row in site_fixture.learner.get_timeline(session_id)
    )


def test_duplicate_outputs_are_ignored_without_rate_limiting(site_fixture, session_id, outputs):
    assert site_fixture.learner.upload_snapshot(session_id, 0, outputs=outputs).status_code == 202
    RateLimitBucket.objects.update(snapshots=0)
    assert (
        site_fixture.learner.upload_snapshot(
            session_id, 0, outputs=outputs | NO_FACE_OUTPUTS
        ).status_code
        == 202
    )
    assert [row["status"] for row in site_fixture.learner.get_timeline(session_id)] == ["ok"]


def test_outputs_upload_is_rate_limited(site_fixture, session_id, outputs):
    assert site_fixture.learner.upload_snapshot(session_id, 0, outputs=outputs).status_code == 202
    RateLimitBucket.objects.update(snapshots=0)
    response = site_fixture.learner.upload_snapshot(session_id, 1, outputs=outputs)
    assert response.json()["code"] == "too_many_snapshots"
    assert response["Retry-After"] == "5"


def test_outputs_upload_is_rejected_after_consent_withdrawal(site_fixture, session_id, outputs):
    assert site_fixture.learner.upload_snapshot(session_id, 0, outputs=outputs).status_code == 202
    site_fixture.learner.request_api("delete", f"courses/{site_fixture.course.pk}/consent/")
    assert site_fixture.learner.upload_snapshot(session_id, 1, outputs=outputs).status_code == 410
    assert [row["status"] for row in site_fixture.learner.get_timeline(session_id)] == ["ok"]


def test_outputs_upload_runs_one_query_fewer_than_image_upload(
    site_fixture, session_id, outputs, monkeypatch
):
    monkeypatch.setattr(backpressure, "get_load_status", lambda cache_key: (0, False))
    monkeypatch.setattr(backpressure, "has_site_key", lambda cache_key: True)
    with CaptureQueriesContext(connection) as image_queries:
        site_fixture.learner.upload_snapshot(session_id, 0)
    image_query_count = len(image_queries)
    site_fixture.learner.upload_snapshot(session_id, 1, outputs=outputs)  # marks the rollups stale
    with CaptureQueriesContext(connection) as outputs_queries:
        site_fixture.learner.upload_snapshot(session_id, 2, outputs=outputs)
    assert len(outputs_queries) == image_query_count - 1  # no INSERT into the image queue


def test_device_analysis_setting_rejects_images(site_fixture, session_id):
    Site.objects.update(analysis="device")
    assert site_fixture.learner.upload_snapshot(session_id).json()["code"] == "images_refused"
    assert not Snapshot.objects.exists()


def test_server_analysis_setting_rejects_outputs_but_serves_preview_graphs(
    site_fixture, session_id, outputs
):
    graph_path = site_fixture.learner.get("client/").json()["model"]["locate"]
    Site.objects.update(analysis="server")
    assert (
        site_fixture.learner.upload_snapshot(session_id, outputs=outputs).json()["code"]
        == "outputs_refused"
    )
    client_config = site_fixture.learner.get("client/").json()
    assert client_config["model"] is None
    assert client_config["preview_model"]["locate"] == graph_path
    assert site_fixture.learner.get(graph_path).status_code == 200
    assert not Snapshot.objects.exists()


@pytest.mark.parametrize(
    ("old_analysis", "new_analysis", "requires_new_consent", "expected_text"),
    [
        ("server", "device", False, "No picture ever leaves your device"),
        ("server", "prefer_device", False, "If your device cannot"),
        ("prefer_device", "device", False, "No picture ever leaves your device"),
        ("device", "prefer_device", True, "If your device cannot"),
        ("device", "server", True, "picture is sent to your school"),
        ("prefer_device", "server", True, "picture is sent to your school"),
    ],
)
def test_analysis_change_requires_new_consent_only_toward_server(
    site_fixture, old_analysis, new_analysis, requires_new_consent, expected_text
):
    Site.objects.update(analysis=old_analysis)
    set_site_analysis(site_fixture, new_analysis)
    notice = site_fixture.learner.get(f"courses/{site_fixture.course.pk}/consent/").json()
    assert (notice["given_at"] is None) == requires_new_consent
    assert expected_text in notice["html"]
    assert expected_text in site_fixture.get_course_page("", site_fixture.unconsented_learner)
    if requires_new_consent:
        assert [row.analysis for row in Notice.objects.order_by("version")] == [
            old_analysis,
            new_analysis,
        ]


def test_switch_to_presence_mode_invalidates_model_version(site_fixture, session_id, outputs):
    old_model = site_fixture.learner.get("client/").json()["model"]
    set_site_analysis(site_fixture, "device", "presence")
    assert site_fixture.learner.get(old_model["describe"]).status_code == 404
    assert (
        site_fixture.learner.upload_snapshot(session_id, outputs=outputs).json()["code"]
        == "model_changed"
    )


def test_presence_mode_graph_has_no_expression_model(site_fixture):
    set_site_analysis(site_fixture, "device", "presence")
    model = site_fixture.learner.get("client/").json()["model"]
    response = site_fixture.learner.api.get(
        f"/api/v1/{model['describe']}", headers={"Accept-Encoding": "gzip"}
    )
    assert response["Cache-Control"] == "private, max-age=31536000, immutable"
    graph = onnx.load_from_string(gzip.decompress(response.content)).graph
    assert [output.name for output in graph.output] == ["box", "score", "lost"]
    assert not any("expression" in tensor.name for tensor in graph.initializer)


def test_presence_mode_accepts_only_outputs_without_face(site_fixture, session_id, outputs):
    set_site_analysis(site_fixture, "device", "presence")
    outputs["model"] = site_fixture.learner.get("client/").json()["model"]["version"]
    assert site_fixture.learner.upload_snapshot(session_id, outputs=outputs).status_code == 400
    assert (
        site_fixture.learner.upload_snapshot(
            session_id, outputs=outputs | {"face": None}
        ).status_code
        == 202
    )
    (row,) = site_fixture.learner.get_timeline(session_id)
    assert row["status"] == "ok"
    assert row["probabilities"] is None
    assert row["model"] == "mtcnn"


def test_mode_change_during_outputs_upload_stores_nothing(
    site_fixture, session_id, outputs, monkeypatch
):
    def change_mode_then_get_model(mode):
        consent.update_site_settings(site_fixture.admin.person, mode="presence")
        return model

    model = on_device.get_on_device_model("expression")
    monkeypatch.setattr(ingest.on_device, "get_on_device_model", change_mode_then_get_model)
    assert (
        site_fixture.learner.upload_snapshot(session_id, outputs=outputs).json()["code"]
        == "model_changed"
    )
    assert not Snapshot.objects.exists()


@pytest.mark.parametrize(
    ("fields", "expected_advice"),
    [
        (build_observation(box=[110, 50, 100, 130]), "good"),
        (build_observation(box=[150, 100, 30, 40]), "too_far"),
        (build_observation(box=[220, 50, 100, 130]), "at_edge"),
        ({"status": "ok"}, "good"),
        ({"status": "unusable"}, "no_face"),
        ({"status": "multiple_faces"}, "multiple_faces"),
        ({"status": "failed"}, None),
    ],
)
def test_framing_advice_reflects_latest_observation(site_fixture, fields, expected_advice):
    session = site_fixture.learner.create_session(site_fixture.activity, [(0, fields)])
    response = site_fixture.learner.get(f"sessions/{session.pk}/framing/?width=320&height=240")
    assert response.json() == {"advice": expected_advice}


def test_framing_advice_accepts_size_of_uploaded_image(site_fixture):
    fields = build_observation(box=[215, 100, 205, 291])
    session = site_fixture.learner.create_session(site_fixture.activity, [(0, fields)])
    response = site_fixture.learner.get(f"sessions/{session.pk}/framing/?width=640&height=480")
    assert response.json() == {"advice": "good"}
