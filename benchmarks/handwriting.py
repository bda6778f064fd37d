"""Single-core CPU time to decode and recognize an image, compared with RapidOCR."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from lms_fer_ml import registry
from lms_fer_ml.handwriting import kinds
from lms_fer_ml.handwriting.evaluation import accuracy, synthetic
from lms_fer_ml.handwriting.preprocessing import pages
from lms_fer_ml.handwriting.recognizer import Recognizer
from lms_fer_ml.training import datasets

DATASET_NAMES = {
    kinds.MATH: "crohme_2016",
    kinds.LINE: "dhsd_test",
    kinds.CHARACTER: "hwdb104_test",
}
SCAN_COUNT = 150
PHOTO_COUNT = 30


def measure_recognizer(recognizer, image_files):
    """Return the CPU milliseconds that `recognizer` takes for each of `image_files`."""
    accuracy.predict_text(recognizer, image_files[0])  # Warm-up.
    times_ms = []
    for image_file in image_files:
        start_time = time.process_time()
        accuracy.predict_text(recognizer, image_file)
        times_ms.append(1000 * (time.process_time() - start_time))
    return times_ms


def measure_peer(python_path, image_files):
    """Run RapidOCR on `image_files` with `python_path`, and return its mean CPU ms per image."""
    with tempfile.TemporaryDirectory() as input_directory:
        for index, image_file in enumerate(image_files):
            Path(input_directory, f"{index:04}").write_bytes(image_file)
        command = [python_path, Path(__file__).with_name("peer_rapidocr.py"), input_directory]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return 1000 * json.loads(output.splitlines()[-1])["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--data", type=Path, required=True, help="directory of the datasets")
    parser.add_argument("--cache", type=Path, default=Path(".data/graphs"))
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    print("| | Mean ms | 95th percentile | RapidOCR's mean | Ratio |\n|---|---|---|---|---|")
    for kind, dataset_name in DATASET_NAMES.items():
        recognizer = Recognizer(kind, options.cache, registry.get_bundled_directory(kind))
        rng = np.random.default_rng(0)
        rows = datasets.read_dataset(options.data / f"{dataset_name}.parquet")
        source_images = [rows[index].image for index in rng.permutation(len(rows))[:SCAN_COUNT]]
        variants = {
            "scan": [
                cv2.imencode(".png", 255 - pages.decode_page(image_file))[1].tobytes()
                for image_file in source_images
            ],
            "photo": [
                synthetic.simulate_photo(image_file, rng)
                for image_file in source_images[:PHOTO_COUNT]
            ],
        }
        for variant, image_files in variants.items():
            times_ms = measure_recognizer(recognizer, image_files)
            mean_ms = statistics.mean(times_ms)
            peer_cells = "|"
            if kind != kinds.MATH:
                peer_ms = measure_peer(options.peer_python, image_files)
                peer_cells = f"{peer_ms:.1f} | {mean_ms / peer_ms:.0%}"
            p95_ms = np.percentile(times_ms, 95)
            print(f"| {kind}, {variant} | {mean_ms:.1f} | {p95_ms:.0f} | {peer_cells} |")


if __name__ == "__main__":
    main()
