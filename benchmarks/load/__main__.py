"""Measures latency, throughput and memory under load. Each trial starts a new deployment."""

import argparse
import asyncio
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.load.deployment import Deployment
from benchmarks.load.generator import LoadGenerator

LEARNER_COUNTS = {"plain": 100, "celery": 2000, "device": 4000, "embedded": 1000}
TRIAL_TITLES = {
    "celery": "PostgreSQL, Redis and Celery",
    "device": "The same, analyzed on the device",
    "embedded": "The embedded default",
}
WARM_UP_SNAPSHOT_COUNT = 60
BASELINE_SNAPSHOT_COUNT = 400
MIN_SATURATION_SNAPSHOT_COUNT = 2000


def run_trial(trial_name, options):
    on_device = trial_name == "device"
    learner_count = options.learners or LEARNER_COUNTS[trial_name]
    with contextlib.ExitStack() as exit_stack:
        deployment = Deployment(
            exit_stack, options.data, learner_count, trial_name != "embedded", on_device
        )
        from lms_fer.capture.models import Snapshot

        def generate_load(schedule, schedule_limit, bodies):
            generator = LoadGenerator(deployment, bodies, "outputs" if on_device else "snapshots")
            return asyncio.run(generator.measure_load(schedule, schedule_limit))

        def saturate_server(snapshot_count, bodies):
            return generate_load(LoadGenerator.schedule_at_max_rate, snapshot_count, bodies)

        bodies = deployment.output_bodies if on_device else deployment.downscaled_jpegs
        saturate_server(WARM_UP_SNAPSHOT_COUNT, bodies)
        results = {"learner_count": learner_count}
        if trial_name == "plain":
            results["saturated"] = saturate_server(BASELINE_SNAPSHOT_COUNT, deployment.full_jpegs)
        else:
            schedule = LoadGenerator.schedule_at_interval
            results["steady"] = generate_load(schedule, options.seconds, bodies)
        if trial_name == "celery" and options.snapshots:
            remaining_count = options.snapshots - results["steady"]["snapshot_count"]
            results["saturated"] = saturate_server(
                max(MIN_SATURATION_SNAPSHOT_COUNT, remaining_count), deployment.full_jpegs
            )
        sent_count = sum(learner.seq for learner in deployment.learners)
        return results | {"not_ok_count": sent_count - Snapshot.objects.filter(status="ok").count()}


def run_trial_in_subprocess(trial_name):
    settings_module = (
        "benchmarks.load.baseline_settings" if trial_name == "plain" else "lms_fer.settings"
    )
    env = os.environ | {"DJANGO_SETTINGS_MODULE": settings_module, "PYTHONPATH": str(Path.cwd())}
    command = [sys.executable, "-m", __package__, *sys.argv[1:], "--trial", trial_name]
    results = json.loads(subprocess.check_output(command, env=env).splitlines()[-1])
    print(trial_name, results, file=sys.stderr)
    return results


def format_mapping(mapping):
    return ", ".join(f"{name} {value}" for name, value in mapping.items())


def print_report(results):
    cpu_info_lines = Path("/proc/cpuinfo").read_text().splitlines()
    print(next(line for line in cpu_info_lines if "model name" in line))
    print(
        "\n| | Learners | p95 latency, s | p95 of Live, s | "
        "Queue depth, first and last fifth | "
        "Rejected, throttled or not ok | CPU ms per snapshot | MB |"
    )
    print("|---" * 8 + "|")
    for trial_name, title in TRIAL_TITLES.items():
        trial_results = results[trial_name]
        metrics = trial_results["steady"]
        error_count = metrics["rejected_or_throttled_count"] + trial_results["not_ok_count"]
        print(
            f"| {title} | {trial_results['learner_count']:,} | {metrics['p95_latency_seconds']} | "
            f"{metrics['live_p95_seconds']} | {metrics['queue_depths']} | {error_count} | "
            f"{format_mapping(metrics['cpu_ms'])} | "
            f"{format_mapping(metrics['memory_mb'])} |"
        )
    saturated_metrics = results["celery"]["saturated"]
    throughput = saturated_metrics["snapshots_per_second"]
    baseline_throughput = results["plain"]["saturated"]["snapshots_per_second"]
    print(
        f"\nMaximum throughput: {throughput} snapshots per second, and {baseline_throughput} with "
        f"the baseline pipeline: {throughput / baseline_throughput:.1f}×."
    )
    total_count = (
        saturated_metrics["snapshot_count"] + results["celery"]["steady"]["snapshot_count"]
    )
    print(f"MB after {total_count:,} snapshots: {format_mapping(saturated_metrics['memory_mb'])}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="portraits, such as london.parquet"
    )
    parser.add_argument("--trial", choices=LEARNER_COUNTS, help="run only this trial")
    parser.add_argument("--learners", type=int, help="overrides the trial's default count")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument(
        "--snapshots", type=int, default=100_000, help="total to reach at the maximum rate"
    )
    options = parser.parse_args()
    if options.trial:
        print(json.dumps(run_trial(options.trial, options)))
    else:
        print_report({name: run_trial_in_subprocess(name) for name in LEARNER_COUNTS})


if __name__ == "__main__":
    main()
