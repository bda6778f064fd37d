import numpy as np
import pytest

from lms_fer.early_warning.services.gradebook import aggregates


@pytest.mark.parametrize("seed", range(10))
def test_residual_bound_holds_for_dependent_columns_and_rejects_an_unrelated_one(seed):
    rng = np.random.default_rng(seed)
    sources = rng.integers(0, 100, (30, 6)).astype(float)
    sources[:, 1], sources[:, 3] = sources[:, 0], 0
    weighted_sum = (sources @ rng.random(6)).round(1)
    unrelated_column = rng.integers(0, 100, 30).astype(float)
    for target in (weighted_sum, unrelated_column):
        residuals = sources @ np.linalg.lstsq(sources, target)[0] - target
        assert aggregates.compute_min_residual(target, sources) <= np.abs(residuals).max()
    assert aggregates.compute_min_residual(unrelated_column, sources) > 1
