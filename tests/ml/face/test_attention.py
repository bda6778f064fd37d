import pytest
from hypothesis import given
from hypothesis import strategies as st

from lms_fer_ml.face.attention import Baseline
from lms_fer_ml.face.engagement import EngagementModel, StreamAssessor
from tests.support.face_measures import (
    ATTENTIVE,
    COVERED_EYES,
    EYES_CLOSED,
    LOOKING_AWAY,
    WRITING,
    YAWNING,
)

MODEL = EngagementModel.load_bundled_model()
ATTENTIVE_ENGAGEMENT = MODEL.assess_frame(ATTENTIVE, Baseline()).engagement


def assess_sequence(*measures, interval_seconds=10):
    return MODEL.assess_sequence([(interval_seconds, value) for value in measures], Baseline())


@pytest.mark.parametrize(
    ("measures", "expected_attention"),
    [
        (LOOKING_AWAY, "looking_away"),
        (LOOKING_AWAY._replace(yaw=-50, gaze=-50), "looking_away"),
        (EYES_CLOSED, "eyes_closed"),
        (YAWNING, "yawning"),
    ],
)
def test_inattentive_face_has_its_reason_and_a_low_estimate(measures, expected_attention):
    assessment = MODEL.assess_frame(measures, Baseline())
    assert assessment.attention == expected_attention
    assert assessment.engagement < 0.5 < ATTENTIVE_ENGAGEMENT


@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param({"mouth_opening": 0.2}, id="talking"),
        pytest.param({"mouth_opening": 0.4, "eye_opening": 0.11}, id="surprised"),
        pytest.param(
            {"mouth_opening": 0.35, "mouth_width": 0.75, "eye_opening": 0.04}, id="laughing"
        ),
        pytest.param({"pitch": -30}, id="high camera"),
        pytest.param({"yaw": 25}, id="head turned, eyes on the screen"),
        pytest.param({"mouth_opening": None, "mouth_width": None}, id="masked"),
    ],
)
def test_attentive_variation_leaves_the_estimate_unchanged(overrides):
    assessment = MODEL.assess_frame(ATTENTIVE._replace(**overrides), Baseline())
    assert assessment[:2] == ("on_screen", ATTENTIVE_ENGAGEMENT)


def test_writing_and_covered_eyes_have_no_estimate():
    assert MODEL.assess_frame(WRITING, Baseline())[:2] == ("looking_down", None)
    assert MODEL.assess_frame(COVERED_EYES, Baseline())[:2] == (None, None)


def test_one_closed_frame_is_a_blink_and_two_are_closed_eyes():
    assessments = assess_sequence(ATTENTIVE, EYES_CLOSED, ATTENTIVE, EYES_CLOSED, EYES_CLOSED)
    assert [assessment.attention for assessment in assessments] == [
        *("on_screen", None, "on_screen", "eyes_closed", "eyes_closed")
    ]
    assert assessments[1].engagement is None


@given(
    camera_degrees=st.floats(-35, 35),
    pitch=st.floats(-35, 15),
    eye_opening=st.floats(0.055, 0.12),
    interval_seconds=st.sampled_from([1, 10, 60]),
)
def test_any_camera_position_and_eye_shape_scores_like_the_default(
    camera_degrees, pitch, eye_opening, interval_seconds
):
    usual = ATTENTIVE._replace(
        yaw=camera_degrees, gaze=camera_degrees, pitch=pitch, eye_opening=eye_opening
    )
    turned_gaze = camera_degrees + (40 if camera_degrees > 0 else -40)
    *_, settled, turned, closed, _ = assess_sequence(
        *[usual] * (300 // min(interval_seconds, 10)),
        usual._replace(gaze=turned_gaze),
        *[usual._replace(eye_opening=0.02)] * 2,
        interval_seconds=interval_seconds,
    )
    assert settled.attention == "on_screen"
    assert settled.engagement == pytest.approx(ATTENTIVE_ENGAGEMENT, abs=0.02)
    assert turned.attention == "looking_away"
    assert closed.attention == "eyes_closed"


@pytest.mark.parametrize("measures", [LOOKING_AWAY, EYES_CLOSED, ATTENTIVE._replace(gaze=35)])
def test_five_inattentive_minutes_do_not_become_the_baseline(measures):
    assert assess_sequence(*[ATTENTIVE] * 60, *[measures] * 30)[-1].attention != "on_screen"


def test_baseline_adapts_to_a_moved_camera_after_a_long_gap():
    baseline = assess_sequence(*[ATTENTIVE] * 180)[-1].baseline
    moved = ATTENTIVE._replace(yaw=30, gaze=30)
    assessments = MODEL.assess_sequence([(86400, moved), (10, moved)], baseline)
    assert [assessment.attention for assessment in assessments] == ["on_screen"] * 2


def test_stream_matches_the_sequence_except_at_the_start_of_closed_eyes():
    sequence = [*[ATTENTIVE._replace(gaze=30)] * 5, EYES_CLOSED, EYES_CLOSED, ATTENTIVE]
    assessor = StreamAssessor(MODEL)
    actual = [assessor.assess_next(10, measures) for measures in sequence]
    expected = assess_sequence(*sequence)
    assert actual.pop(5).attention is None
    assert expected.pop(5).attention == "eyes_closed"
    assert actual == expected
