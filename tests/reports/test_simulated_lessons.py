import pytest

from benchmarks import lessons


@pytest.mark.slow
def test_planted_dips_and_exits_are_found_in_simulated_classes():
    counts = lessons.score_lessons(lessons.AXES, (12, 30), range(1000, 1008))
    counts += lessons.score_lessons(lessons.AXES, [200], [1000])
    assert counts["dip"] >= 0.9 * counts["lessons"]
    assert counts["exit"] >= 0.9 * counts["lessons"]
    assert counts["false"] < 0.1 * counts["lessons"]
