"""A simulated classroom, where a learner's state depends on their attributes and neighbors."""

import dataclasses

import numpy as np

from lms_fer_ml.early_warning.inputs import Array, Group

ROW_COUNT = 4
COLUMN_COUNT = 5
SEAT_COUNT = ROW_COUNT * COLUMN_COUNT
MIN_CLASS_SIZE = 10
TIME_STEP_COUNT = 4

# Each attribute value's additive effect on the learner's attention score.
PREPARATION_EFFECTS = {"unprepared": -1.0, "prepared": 0.0, "well prepared": 1.0}
ACTIVITY_EFFECTS = {"chatting": -1.0, "listening": 0.0, "taking notes": 1.0}
DEVICE_EFFECTS = {"with a phone": -0.5, "with a book": 0.5}
NEIGHBOR_WEIGHT = 2.5
# Attention score boundaries between the four states, from least to most attentive.
STATE_THRESHOLDS = np.array([-1.3, 0, 1.3])
NOISE_SCALE = 0.15


@dataclasses.dataclass(frozen=True)
class TimeStep:
    scenario_id: int
    group: Group
    optimal_predictions: Array  # Bayes-optimal: the most probable states before noise is sampled


def sample_attribute(
    effects: dict[str, float], class_size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return `class_size` uniformly sampled keys of `effects`, and the effect of each key."""
    value_indices = rng.integers(len(effects), size=class_size)
    return np.array(list(effects))[value_indices], np.array(list(effects.values()))[value_indices]


def simulate_scenario(scenario_id: int, rng: np.random.Generator) -> list[TimeStep]:
    """Simulate one class with fixed seats. Activities are resampled at each time step."""
    class_size = int(rng.integers(MIN_CLASS_SIZE, SEAT_COUNT + 1))
    seat_coordinates = (
        np.column_stack(np.divmod(rng.permutation(SEAT_COUNT)[:class_size], COLUMN_COUNT)) + 1
    )
    adjacency = np.abs(seat_coordinates[:, None] - seat_coordinates).max(axis=2) == 1
    preparation, preparation_effect = sample_attribute(PREPARATION_EFFECTS, class_size, rng)
    device, device_effect = sample_attribute(DEVICE_EFFECTS, class_size, rng)
    time_steps = []
    for _ in range(TIME_STEP_COUNT):
        activity, activity_effect = sample_attribute(ACTIVITY_EFFECTS, class_size, rng)
        neighbor_effect = adjacency @ activity_effect / np.maximum(adjacency.sum(axis=1), 1)
        attention_scores = (
            preparation_effect + device_effect + activity_effect + NEIGHBOR_WEIGHT * neighbor_effect
        )
        states = np.digitize(
            attention_scores + rng.logistic(0, NOISE_SCALE, class_size), STATE_THRESHOLDS
        )
        cdf = 1 / (1 + np.exp((attention_scores[:, None] - STATE_THRESHOLDS) / NOISE_SCALE))
        optimal_predictions = np.diff(cdf, prepend=0, append=1).argmax(axis=1)
        attributes = np.column_stack([preparation, activity, device])
        group = Group(attributes, seat_coordinates, np.empty((class_size, 0)), states)
        time_steps.append(TimeStep(scenario_id, group, optimal_predictions))
    return time_steps


def simulate_scenarios(scenario_count: int, seed: int) -> list[TimeStep]:
    rng = np.random.default_rng(seed)
    return [
        time_step
        for scenario_id in range(scenario_count)
        for time_step in simulate_scenario(scenario_id, rng)
    ]


def sort_by_state(group: Group) -> Group:
    """Sort `group` by `states`, which deliberately leaks the label through the member order."""
    return group.select_members(np.argsort(np.asarray(group.states), kind="stable"))


def shuffle_members(group: Group, rng: np.random.Generator) -> Group:
    return group.select_members(rng.permutation(len(group)))
