"""One snapshot worker's throughput on a CPU core and on CUDA, and the agreement of their results.

Run it as `python -m benchmarks.worker`. Without CUDA, it measures only the CPU.
"""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path

import django
import numpy as np
from PIL import Image

from benchmarks.frame_cost import translate_frame
from lms_fer_ml import images
from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.face.tracker import DETECTION_INTERVAL_FRAMES
from lms_fer_ml.runtime import should_use_cuda
from lms_fer_ml.training import datasets

LEARNER_COUNT = 256


def encode_client_jpeg(jpeg, frame_index):
    """Return `jpeg` as a client sends it: translated by `frame_index`, grayscale and downscaled."""
    buffer = io.BytesIO()
    pixels = images.decode_frame(translate_frame(jpeg, frame_index)).pixels
    Image.fromarray(pixels).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def measure_device(device, site, sequences):
    """Return the snapshots a second on `device`, and the first timeline of each of `sequences`."""
    from django.conf import settings

    from lms_fer.capture.services import worker
    from tests.support.factories import UserClient

    settings.DEVICE = device
    worker.get_analyzer.cache_clear()
    learners = [
        UserClient(f"{device}{index}", site.course, "learner", has_consent=True)
        for index in range(LEARNER_COUNT)
    ]
    sessions = [(learner, learner.start_session(site.activity)) for learner in learners]
    round_seconds = []
    for seq in range(len(sequences[0])):
        for index, (learner, session_id) in enumerate(sessions):
            jpeg = sequences[index % len(sequences)][seq]
            assert learner.upload_snapshot(session_id, seq, jpeg).status_code == 202
        start_time = time.perf_counter()
        while worker.process_batch():
            pass
        round_seconds.append(time.perf_counter() - start_time)
    observations = [
        observation
        for learner, session_id in sessions[: len(sequences)]
        for observation in learner.get_timeline(session_id)
    ]
    # The first round loads the model.
    return LEARNER_COUNT / np.mean(round_seconds[1:]), observations


def print_agreement(cpu_observations, cuda_observations):
    pairs = list(zip(cpu_observations, cuda_observations, strict=True))
    for key in ("status", "expression"):
        print(f"Same {key}: {sum(cpu[key] == cuda[key] for cpu, cuda in pairs)} of {len(pairs)}")
    differences = [
        max(
            abs(value - cuda["probabilities"][name]) for name, value in cpu["probabilities"].items()
        )
        for cpu, cuda in pairs
        if cpu["probabilities"] and cuda["probabilities"]
    ]
    print(f"Probability difference: mean {np.mean(differences):.4f}, max {max(differences):.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="london.parquet")
    jpegs = [
        frames.pad_to_frame(row.image) for row in datasets.read_dataset(parser.parse_args().data)
    ]
    sequences = [
        [encode_client_jpeg(jpeg, index) for index in range(DETECTION_INTERVAL_FRAMES + 1)]
        for jpeg in jpegs
    ]
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="lms_fer.settings",
            LMS_FER_DATA_DIR=data_directory,
            DATABASE_URL="",
            REDIS_URL="",
        )
        django.setup()
        from django.core.management import call_command
        from django.test.utils import setup_test_environment

        from tests.support.factories import SiteFixture

        setup_test_environment()
        call_command("migrate", verbosity=0)
        site = SiteFixture()
        observations = {}
        for device in ("cpu", "cuda") if should_use_cuda("auto") else ("cpu",):
            rate, observations[device] = measure_device(device, site, sequences)
            print(f"{device}: {rate:.0f} snapshots a second", flush=True)
    if "cuda" in observations:
        print_agreement(observations["cpu"], observations["cuda"])


if __name__ == "__main__":
    main()
