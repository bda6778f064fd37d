from datetime import timedelta
from random import Random

import pytest
from django.urls import reverse
from django.utils import timezone

from lms_fer.capture.models import Session, Snapshot
from lms_fer.reports.services.rollups.recompute import refresh_rollups
from tests.support.face_measures import ATTENTIVE, COVERED_EYES, EYES_CLOSED, LOOKING_AWAY, WRITING
from tests.support.factories import build_observation

SIDE_CAMERA = ATTENTIVE._replace(yaw=30, gaze=30)


def create_session(site_fixture, user, sequence, start, first_index=0):
    observations = [
        (10 * index, build_observation(0.5, measures=measures))
        for index, measures in enumerate(sequence)
    ]
    start += timedelta(seconds=10 * first_index)
    return user.create_session(site_fixture.activity, observations, start)


def get_assessments(user):
    snapshots = Snapshot.objects.filter(session__learner=user.person).order_by("captured_at")
    return list(snapshots.values_list("attention", "engagement"))


@pytest.mark.parametrize("seed", range(4))
def test_arrival_order_and_batching_change_no_assessment(site_fixture, seed):
    rng = Random(seed)
    sequence = rng.choices([SIDE_CAMERA, EYES_CLOSED, LOOKING_AWAY, WRITING], [4, 3, 1, 1], k=16)
    start = timezone.now() - timedelta(hours=1)
    create_session(site_fixture, site_fixture.learner, sequence, start)
    session = create_session(site_fixture, site_fixture.other_learner, sequence, start)
    snapshots = list(session.snapshots.order_by("seq"))
    session.snapshots.all().delete()
    if seed:
        rng.shuffle(snapshots)
    for snapshot in snapshots:
        snapshot.save()
        Session.objects.filter(pk=session.pk).update(stale_from=snapshot.captured_at)
        refresh_rollups()
    assert get_assessments(site_fixture.other_learner) == get_assessments(site_fixture.learner)
    assert site_fixture.get_report_row(site_fixture.other_learner)["engagement"] == pytest.approx(
        site_fixture.get_report_row(site_fixture.learner)["engagement"]
    )


def test_baseline_continues_in_the_next_session(site_fixture):
    start = timezone.now() - timedelta(hours=1)
    create_session(site_fixture, site_fixture.learner, [SIDE_CAMERA] * 12, start)
    for first_index in (0, 4, 8):
        create_session(
            site_fixture, site_fixture.other_learner, [SIDE_CAMERA] * 4, start, first_index
        )
    refresh_rollups()
    assert get_assessments(site_fixture.other_learner) == get_assessments(site_fixture.learner)


def test_timeline_judges_a_side_camera_and_a_blink_against_the_baseline(site_fixture):
    sequence = [*[SIDE_CAMERA] * 20, EYES_CLOSED, SIDE_CAMERA]
    start = timezone.now() - timedelta(hours=1)
    session = create_session(site_fixture, site_fixture.learner, sequence, start)
    *_, blink, last = site_fixture.learner.get_timeline(session.pk)
    assert (blink["attention"], blink["engagement"]) == (None, None)
    assert last["attention"] == "on_screen"
    assert last["engagement"] > 0.85


def test_covered_face_is_unknown_on_every_page_and_lowers_no_score(site_fixture):
    covered = build_observation(None, None, probabilities=None, measures=COVERED_EYES)
    attentive = build_observation(measures=ATTENTIVE)
    session = site_fixture.learner.create_session(
        site_fixture.activity,
        [(10 * index, attentive if index < 6 else covered) for index in range(24)],
        timezone.now() - timedelta(seconds=235),
    )
    timeline = site_fixture.learner.get_timeline(session.pk)
    assert site_fixture.get_report()["engagement"] == timeline[0]["engagement"]
    assert timeline[-1]["engagement"] is None
    course_id = site_fixture.course.pk
    browser = site_fixture.instructor.browser
    for path in (
        reverse("live", args=[course_id]),
        reverse("session", args=[session.pk]),
        reverse("learner", args=[course_id, site_fixture.learner.person.pk]),
    ):
        assert browser.get(path).status_code == 200
