"""Prometheus metrics, read from the database so that all processes report identical values."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lms_fer.capture.models import Session
from lms_fer.capture.services import backpressure
from lms_fer.handwriting.models import QueuedAnswerImage
from lms_fer.lms.models import Delivery
from lms_fer.operations.jobs import execution, health


class SiteCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        queue_stats = backpressure.get_queue_stats()
        yield CounterMetricFamily(
            "lms_fer_snapshots", "Snapshots accepted.", queue_stats["latest_snapshot_id"]
        )
        gauges = {
            "queue_depth": ("Queued images.", queue_stats["depth"]),
            "queue_lag_seconds": ("Age of the oldest queued image.", queue_stats["lag_seconds"]),
            "queue_retried": (
                "Queued images with an earlier attempt.",
                queue_stats["retried_count"],
            ),
            "queue_unreadable": (
                "Queued images encrypted with another key.",
                queue_stats["undecryptable_count"],
            ),
            "uploads_refused": (
                "1 while the queue or the disk is too full for uploads.",
                int(health.get_upload_error() is not None),
            ),
            "interval_factor": (
                "Multiplier applied to capture intervals.",
                backpressure.get_throttled_interval(1),
            ),
            "failed_ratio": (
                f"Fraction of failures in the last {backpressure.FAILURE_WINDOW_SIZE} snapshots.",
                queue_stats["failed_count"] / max(1, queue_stats["analyzed_count"]),
            ),
            "stale_sessions": (
                "Sessions whose rollups are out of date.",
                Session.objects.filter(stale_from__isnull=False).count(),
            ),
            "handwriting_depth": ("Queued handwriting images.", QueuedAnswerImage.objects.count()),
            "outbox_depth": (
                "Pending deliveries to an LMS.",
                Delivery.objects.filter(next_try_at__isnull=False).count(),
            ),
        }
        for name, (description, value) in gauges.items():
            yield GaugeMetricFamily(f"lms_fer_{name}", description, value)
        yield from collect_job_metrics()


def collect_job_metrics() -> list[Metric]:
    lateness = GaugeMetricFamily("lms_fer_job_late", "1 if the job is late.", labels=["name"])
    success_times = GaugeMetricFamily(
        "lms_fer_job_last_success_timestamp_seconds", "The job's last success.", labels=["name"]
    )
    for status in execution.get_job_statuses():
        lateness.add_metric([status.name], int(status.is_late))
        if status.succeeded_at:
            success_times.add_metric([status.name], status.succeeded_at.timestamp())
    return [lateness, success_times]
