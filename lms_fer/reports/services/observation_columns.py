"""A session's observations as columns, with the weights and offsets that reports apply to them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, compress
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from lms_fer.capture.services import expression_deletion
from lms_fer.capture.services.snapshot_columns import ColumnLoader, Columns
from lms_fer.reports.models import SessionRollup
from lms_fer.reports.services.lessons.analysis import LessonAnalysis
from lms_fer.reports.services.report_filter import ReportFilter
from lms_fer.reports.services.rollups.intervals import Observation, build_intervals
from lms_fer_ml.face.postprocessing import PROBABILITY_COLUMNS

SESSION_BATCH_SIZE = 50


def generate_rollups(
    report_filter: ReportFilter, session_ids: Sequence[UUID]
) -> Iterator[SessionRollup]:
    """Yield the rollups of `session_ids` in order, if `report_filter` still selects them."""
    # Batches bound memory use and leave no cursor open during a download.
    for batch_ids in batched(session_ids, SESSION_BATCH_SIZE, strict=False):
        expression_deletion.require_no_pending_deletion()
        rollups = report_filter.get_session_rollups().select_related("session", "learner")
        rollups_by_id = rollups.in_bulk(batch_ids)
        yield from (rollups_by_id[pk] for pk in batch_ids if pk in rollups_by_id)


def generate_session_columns(
    report_filter: ReportFilter,
    session_ids: Sequence[UUID],
    baselines: Mapping[int, float],
    field_names: Sequence[str],
) -> Iterator[tuple[SessionRollup, Columns]]:
    """Yield each rollup with its observations that are not marked as misread, in capture order.

    The columns are Observation's fields, the Snapshot fields in `field_names`, PROBABILITY_COLUMNS,
    `duration_seconds` and `adjusted_engagement`. `baselines` is from `compute_baselines`.
    """
    names = dict.fromkeys([*Observation._fields, *field_names, "probabilities"])
    loader = ColumnLoader(list(names))
    for rollup in generate_rollups(report_filter, session_ids):
        columns = loader.load_columns(session=rollup.pk, captured_at__lte=rollup.end)
        yield rollup, build_columns(rollup, baselines.get(rollup.learner_id, 0), columns)


def build_columns(rollup: SessionRollup, baseline: float, columns: Columns) -> Columns:
    observation_rows = zip(*(columns[name] for name in Observation._fields), strict=True)
    observations = list(map(Observation._make, observation_rows))
    intervals = build_intervals(observations, rollup.session.ended_at)
    columns["duration_seconds"] = [float(item.duration_seconds) for item in intervals]
    if any(columns["misread"]):
        is_kept = [not is_misread for is_misread in columns["misread"]]
        columns = {name: list(compress(values, is_kept)) for name, values in columns.items()}
    columns["adjusted_engagement"] = [
        value if value is None or effect is None else round(value - baseline, 6)
        for value, effect in zip(columns["engagement"], columns["expression_effect"], strict=True)
    ]
    for column_name, expression in PROBABILITY_COLUMNS.items():
        columns[column_name] = [
            values.get(expression) if values else None for values in columns["probabilities"]
        ]
    return columns


class LessonPositions:
    """Looks up where `analysis` places each observation on its lesson's axis."""

    def __init__(self, analysis: LessonAnalysis) -> None:
        observations = analysis.alignment.observations
        order = np.argsort(observations.row, kind="stable")
        sorted_rows = observations.row[order]
        self.learner_ids = analysis.data.learner_ids[sorted_rows]
        self.timestamps = observations.start[order]
        self.ranges = np.column_stack(
            [observations.position, observations.end_position, observations.duration_seconds]
        )[order]

    def get_ranges(self, learner_id: int, columns: Columns, digit_count: int) -> NDArray:
        """Return three rows: each observation's start, end and weight in seconds, or None."""
        rows = slice(*np.searchsorted(self.learner_ids, [learner_id, learner_id + 1]))
        indices_by_time = {time: index for index, time in enumerate(self.timestamps[rows].tolist())}
        indices = [indices_by_time.get(time.timestamp(), -1) for time in columns["captured_at"]]
        return np.vstack([self.ranges[rows].round(digit_count), [None] * 3])[indices].T
