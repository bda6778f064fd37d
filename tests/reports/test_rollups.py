import math
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, strategies

from lms_fer.capture.models import Session, Snapshot
from lms_fer.capture.services import sessions
from lms_fer.reports.models import SUM_FIELDS, SessionRollup, SessionTrace
from lms_fer.reports.services.rollups import recompute
from lms_fer.reports.services.rollups.traces import unpack_records
from tests.support.factories import NO_FACE_OBSERVATION, build_observation

# An upload is (offset in seconds, interval_seconds, snapshot fields, whether to refresh rollups).
UPLOADS_STRATEGY = strategies.lists(
    strategies.tuples(
        strategies.integers(0, 900),
        strategies.sampled_from([1, 10, 600]),
        strategies.sampled_from(
            [
                build_observation(0.25),
                build_observation(1, "happiness"),
                build_observation(0.5, None),
                NO_FACE_OBSERVATION,
            ]
        ),
        strategies.booleans(),
    ),
    min_size=1,
    max_size=20,
)


def compute_expected_sums(uploads):
    """Compute the session's sums directly from `uploads`, as a reference implementation."""
    sorted_uploads = sorted(uploads, key=lambda upload: upload[0])
    next_offsets = [*(upload[0] for upload in sorted_uploads[1:]), math.inf]
    last_offset, last_interval_seconds, *_ = sorted_uploads[-1]
    expected_sums = dict.fromkeys(SUM_FIELDS, 0)
    expected_sums["open"] = last_offset + last_interval_seconds
    for upload, next_offset_seconds in zip(sorted_uploads, next_offsets, strict=True):
        offset_seconds, interval_seconds, fields, _ = upload
        if fields["status"] == "ok":
            duration_seconds = min(interval_seconds, next_offset_seconds - offset_seconds)
            for key in filter(None, ["seen", "rated", fields["expression"]]):
                expected_sums[key] += duration_seconds
            expected_sums["engagement"] += duration_seconds * fields["engagement"]
    return expected_sums


@given(UPLOADS_STRATEGY)
def test_rollups_match_reference_for_any_arrival_order(site_fixture, uploads):
    Session.objects.all().delete()
    session = site_fixture.learner.create_session(site_fixture.activity, [])
    for sequence_number, (offset_seconds, interval_seconds, fields, should_refresh) in enumerate(
        uploads
    ):
        captured_at = session.started_at + timedelta(seconds=offset_seconds)
        Snapshot.objects.create(
            session=session,
            seq=sequence_number,
            captured_at=captured_at,
            interval_seconds=interval_seconds,
            **fields,
        )
        session.refresh_from_db()
        session.mark_rollups_stale(captured_at)
        session.save()
        if should_refresh:
            recompute.refresh_rollups()
    sessions.end_sessions(Session.objects.all())
    recompute.refresh_rollups()

    expected_sums = compute_expected_sums(uploads)
    records = unpack_records([SessionTrace.objects.get().records])
    assert len(records) == len(uploads)
    engagement_sum = np.nansum(records["engagement"] * records["duration_seconds"])
    assert engagement_sum == pytest.approx(expected_sums["engagement"], abs=0.01)
    expected_rows = [pytest.approx(expected_sums)] if expected_sums["seen"] else []
    assert list(SessionRollup.objects.values(*SUM_FIELDS)) == expected_rows
