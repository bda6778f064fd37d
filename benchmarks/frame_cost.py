"""Single-core CPU time to decode and classify a 640×480 JPEG, compared with the `fer` package."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from lms_fer_ml import images
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.training import datasets

TRACKED_FRAME_COUNT = 16


def translate_frame(jpeg: bytes, frame_index: int) -> bytes:
    """Return `jpeg` translated by up to 6 pixels per axis, as a function of `frame_index`."""
    offset = (frame_index * 7 % 13 - 6, frame_index * 5 % 9 - 4)
    return frames.encode_jpeg(
        frames.decode_rgb_image(jpeg).rotate(0, translate=offset, fillcolor=frames.BACKGROUND_COLOR)
    )


def build_sequence(jpeg: bytes) -> list[bytes]:
    """Return translated copies of `jpeg`: 1 for detection, then TRACKED_FRAME_COUNT to track."""
    return [translate_frame(jpeg, index) for index in range(TRACKED_FRAME_COUNT + 1)]


def measure_analyzer(
    analyzer: Analyzer, sequences: list[list[bytes]], skip_count: int = 0
) -> dict[str, float]:
    """Return the mean CPU seconds per frame of `analyzer` on `sequences`.

    The first `skip_count` frames of each sequence are excluded from the mean.
    """
    cpu_seconds = 0.0
    detection_count = 0
    frame_count = 0
    for sequence in sequences:
        track = None
        for index, jpeg in enumerate(sequence):
            start_time = time.process_time()
            (result,) = analyzer.analyze_frames([images.decode_frame(jpeg)], [track])
            track = result.track
            if index >= skip_count:
                cpu_seconds += time.process_time() - start_time
                detection_count += result.prediction.status == "ok"
                frame_count += 1
    return {
        "seconds": cpu_seconds / frame_count,
        "detection_count": detection_count,
        "frame_count": frame_count,
    }


def measure_peer(python_path: str, jpegs: list[bytes]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as input_directory:
        for index, jpeg in enumerate(jpegs):
            Path(input_directory, f"{index}.jpg").write_bytes(jpeg)
        command = [python_path, str(Path(__file__).with_name("peer_fer.py")), input_directory]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return json.loads(output.splitlines()[-1]) | {"frame_count": len(jpegs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument(
        "--data", type=Path, required=True, help="portraits, such as london.parquet"
    )
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    jpegs = [frames.pad_to_frame(row.image) for row in datasets.read_dataset(options.data)]
    sequences = [build_sequence(jpeg) for jpeg in jpegs[::4]]
    peer_result = measure_peer(options.peer_python, jpegs)
    with tempfile.TemporaryDirectory() as cache_directory:
        analyzer = Analyzer(Path(cache_directory))
    measure_analyzer(analyzer, [jpegs[:5]])  # Warm-up.
    results = {
        "fer 25.10.3": peer_result,
        "lms-fer, a first frame": measure_analyzer(analyzer, [[jpeg] for jpeg in jpegs]),
        "lms-fer, later frames": measure_analyzer(analyzer, sequences, skip_count=1),
    }
    print("| | CPU ms per frame | Speedup over fer | Faces detected |\n|---|---|---|---|")
    for name, result in results.items():
        speedup = peer_result["seconds"] / result["seconds"]
        print(
            f"| {name} | {result['seconds'] * 1000:.1f} | "
            f"{speedup:.1f}× | {result['detection_count']} of {result['frame_count']} |"
        )


if __name__ == "__main__":
    main()
