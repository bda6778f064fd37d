"""Prediction agreement between the browser, desktop and server, and each client's JPEG size."""

import statistics
from collections import defaultdict

import cv2
import numpy as np

from benchmarks.clients import harness
from lms_fer_client.analysis import FrameProcessor
from lms_fer_client.api import ApiClient
from lms_fer_client.frames import convert_to_frame, encode_jpeg
from lms_fer_client.upload_queue import UploadBody
from lms_fer_ml import images
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.face.postprocessing import FacePrediction
from lms_fer_ml.face.tracker import FaceDetection
from lms_fer_ml.training import datasets

BROWSER_ANALYSIS_SCRIPT = """async (base64) => {
  const frame = createFrame(await decodeImage(base64));
  return [(await analysis.read(frame, false)).body, [...frame.jpeg()]];
}"""
EXPECTED_EXPRESSIONS = {"neutral": "neutral", "smiling": "happiness"}

type Label = tuple[str, str | None]  # The status and the most probable expression.


def analyze_upload(analyzer: Analyzer, body: UploadBody) -> FacePrediction:
    if isinstance(body, bytes):
        return analyzer.analyze_frames([images.decode_frame(body)])[0].prediction
    detection = FaceDetection(body["faces"], body["blank"], body.get("face"))
    return analyzer.postprocessor.build_result(
        detection, (body["height"], body["width"])
    ).prediction


def get_label(prediction: FacePrediction) -> Label:
    probabilities = prediction.probabilities
    return prediction.status, probabilities and max(probabilities, key=probabilities.__getitem__)


def run_pipelines(jpegs: list[bytes]) -> tuple[dict[str, list[Label]], dict[str, list[float]]]:
    """Return the labels of `jpegs` and the JPEG upload sizes in KB, both keyed by pipeline."""
    labels = defaultdict(list)
    sizes_kb = defaultdict(list)
    with harness.start_demo() as demo, harness.open_learner_page(demo) as page:
        analyzer = Analyzer(demo.data_directory / "lms-fer")
        page.evaluate(harness.SETUP_SCRIPT)
        api_client = ApiClient(demo.url, demo.metadata["tokens"]["learner"])
        frame_processor = FrameProcessor(api_client)
        config = api_client.request_json("GET", "client/")
        for jpeg in jpegs:
            browser_outputs, browser_jpeg = page.evaluate(
                BROWSER_ANALYSIS_SCRIPT, harness.encode_base64(jpeg)
            )
            frame = convert_to_frame(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
            frame_processor.apply_config(config)  # Resets the previous image's face track.
            upload_bodies = {
                "The server, from the full-size image": jpeg,
                "The browser, on the device": browser_outputs,
                "The desktop client, on the device": frame_processor.build_upload_body(frame),
                "The server, from the browser's JPEG": bytes(browser_jpeg),
                "The server, from the desktop client's JPEG": encode_jpeg(frame),
            }
            for pipeline, body in upload_bodies.items():
                labels[pipeline].append(get_label(analyze_upload(analyzer, body)))
                if isinstance(body, bytes):
                    sizes_kb[pipeline].append(len(body) / 1000)
    return labels, sizes_kb


def main() -> None:
    data_directory = harness.parse_data_directory(__doc__)
    london_rows = datasets.read_dataset(data_directory / "london.parquet")
    intel_rows = datasets.read_dataset(data_directory / "intel.parquet")
    labels, sizes_kb = run_pipelines(
        [frames.pad_to_frame(row.image) for row in london_rows] + [row.image for row in intel_rows]
    )
    london_count = len(london_rows)
    reference_labels = next(iter(labels.values()))
    print("| Analyzed by | Agrees with the first row | Correct on `london` | KB: median, maximum |")
    print("|---|---|---|---|")
    for pipeline, pipeline_labels in labels.items():
        match_count = sum(
            label == reference_label
            for label, reference_label in zip(pipeline_labels, reference_labels, strict=True)
        )
        correct_count = sum(
            expression == EXPECTED_EXPRESSIONS[row.columns["expression"]]
            for (_, expression), row in zip(pipeline_labels, london_rows, strict=False)
        )
        pipeline_sizes_kb = sizes_kb.get(pipeline)
        size_cell = (
            f"{statistics.median(pipeline_sizes_kb):.1f}, {max(pipeline_sizes_kb):.1f}"
            if pipeline_sizes_kb
            else ""
        )
        print(
            f"| {pipeline} | {match_count} of {len(pipeline_labels)} | "
            f"{correct_count} of {london_count} | {size_cell} |"
        )
    is_unanimous = [len(set(row)) == 1 for row in zip(*list(labels.values())[:3], strict=True)]
    print(
        f"\nThe first three all agree on {np.mean(is_unanimous):.1%}: "
        f"{sum(is_unanimous[:london_count])} of {london_count} in london, "
        f"and {sum(is_unanimous[london_count:])} of {len(intel_rows)} in intel."
    )


if __name__ == "__main__":
    main()
