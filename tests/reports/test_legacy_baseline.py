import pytest

from tests.support.factories import build_observation


def get_curve(site_fixture, legacy_engagement, current_engagement):
    """Return the curve of five minutes without measures, followed by five with them."""
    legacy = build_observation(legacy_engagement, expression_effect=0.23)
    current = build_observation(current_engagement)
    site_fixture.learner.create_session(
        site_fixture.activity,
        [(seconds, legacy if seconds < 300 else current) for seconds in range(0, 600, 10)],
    )
    lesson = site_fixture.instructor.get(f"activities/{site_fixture.activity.pk}/lesson/").json()
    return [row["engagement"] for row in lesson["bins"]]


def test_curve_has_no_step_between_old_and_new_observations(site_fixture):
    assert get_curve(site_fixture, 0.95, 0.93) == pytest.approx([0.93] * 20, abs=0.01)


def test_curve_keeps_a_drop_that_exceeds_the_difference_of_scales(site_fixture):
    curve = get_curve(site_fixture, 0.95, 0.1)
    assert curve[0] - curve[-1] > 0.3
