"""Snapshot queue processing, run by a Celery worker or by a thread of the server."""

import logging
import time
from functools import cache

from django.conf import settings

from lms_fer.capture import encryption
from lms_fer.capture.models import Snapshot
from lms_fer.capture.services import decoding, queue, sessions
from lms_fer.courses.models import Site
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.postprocessing import AnalysisResult
from lms_fer_ml.runtime import should_use_cuda

MAX_RUN_SECONDS = 5

logger = logging.getLogger(__name__)


@cache
def get_analyzer(presence_only: bool) -> Analyzer:
    return Analyzer(
        settings.GRAPH_CACHE, settings.WEIGHTS, presence_only=presence_only, device=settings.DEVICE
    )


def process_snapshot_queue() -> None:
    """Process batches until the queue is drained or MAX_RUN_SECONDS has elapsed."""
    deadline = time.monotonic() + MAX_RUN_SECONDS
    while process_batch() and time.monotonic() < deadline:
        pass


def process_batch() -> bool:
    """Analyze one batch. Return True if the queue may contain more snapshots."""
    # Load the model before leasing, so that a missing model or device consumes no attempts.
    face_analyzer = get_analyzer(not Site.get_current().is_expression_mode)
    batch_size = queue.GPU_BATCH_SIZE if should_use_cuda(settings.DEVICE) else queue.CPU_BATCH_SIZE
    snapshots = queue.lease_snapshots(batch_size)
    if not snapshots:
        return False
    consented_session_ids = sessions.get_consented_session_ids(
        {snapshot.session_id for snapshot in snapshots}
    )
    eligible_snapshots = [
        snapshot
        for snapshot in snapshots
        if snapshot.session_id in consented_session_ids and not snapshot.image.exceeds_attempt_limit
    ]
    try:
        results = analyze_snapshots(face_analyzer, eligible_snapshots)
    except Exception:
        logger.exception(
            "Analysis failed for snapshot IDs %s.", [snapshot.pk for snapshot in snapshots]
        )
        queue.release_snapshots(snapshots)
        return True
    queue.save_results(
        dict.fromkeys(snapshots, queue.FAILED_RESULT) | results, face_analyzer.model_name
    )
    # After a partial batch that is not a retry, stop so that the next batch can accumulate.
    return len(snapshots) == batch_size or snapshots[0].image.attempts > 1


def analyze_snapshots(
    face_analyzer: Analyzer, snapshots: list[Snapshot]
) -> dict[Snapshot, AnalysisResult]:
    frames = [
        decoding.load_frame(encryption.decrypt_image(snapshot.image.sealed))
        for snapshot in snapshots
    ]
    results = face_analyzer.analyze_frames(
        frames, [queue.get_previous_track(snapshot) for snapshot in snapshots]
    )
    return dict(zip(snapshots, results, strict=True))
