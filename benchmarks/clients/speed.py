"""In-browser inference time per frame compared with face-api, and main-thread task durations."""

import json
import statistics
from collections import defaultdict
from typing import Any

from lms_fer_web import npm
from playwright.sync_api import Page

from benchmarks.clients import harness
from benchmarks.frame_cost import build_sequence
from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.training import datasets
from tests.support.browser import click_button, create_fake_camera_flags, start_capture

TRACE_DURATION_SECONDS = 20
PEER_PACKAGES = {
    "@vladmandic/face-api@1.7.15": (
        "WDMmK3CfNLo8jylWqMoQgf4nIst3M0fzx1dnac96wv/dvMTN4DxC/Pq1DGtduDk1lktCamQ3MIDXFnvrdHTXDw==",
        ["dist/face-api.esm.js"]
        + [
            f"model/{network}_model{suffix}"
            for network in ("tiny_face_detector", "face_expression")
            for suffix in (".bin", "-weights_manifest.json")
        ],
    ),
    "@tensorflow/tfjs-backend-wasm@4.22.0": (
        "/IYhReRIp4jg/wYW0OwbbJZG8ON87mbz0PgkiP3CdcACRSvUN0h8rvC0O3YcDtkTQtFWF/tcXq/KlVDyV49wmA==",
        ["dist/tfjs-backend-wasm-simd.wasm"],
    ),
}
CONTENT_TYPES = {"js": "text/javascript", "wasm": "application/wasm"}
LOAD_DETECTORS_SCRIPT = """async () => {
  const peer = await import('/peer/face-api.esm.js');
  peer.tf.setWasmPaths('/peer/');
  if (!(await peer.tf.setBackend('wasm'))) throw new Error('face-api has no WebAssembly');
  await peer.nets.tinyFaceDetector.load('/peer/');
  await peer.nets.faceExpressionNet.load('/peer/');
  const createPeerDetector = (options) => async (canvas) =>
    peer.detectSingleFace(canvas, new peer.TinyFaceDetectorOptions(options)).withFaceExpressions();
  window.detectors = {
    'face-api 1.7.15, at its defaults': createPeerDetector({}),
    'face-api, with its input cut from 416 to 224': createPeerDetector({ inputSize: 224 }),
    'lms-fer': async (canvas, useTrack) =>
      (await analysis.read(createFrame(canvas), useTrack)).body.face,
  };
}"""
# The detectors are interleaved on each frame, so that background load affects them equally.
TIME_SEQUENCE_SCRIPT = """async (base64Images) => {
  const canvas = document.createElement('canvas');
  const rows = [];
  const context = Object.assign(canvas, { width: 640, height: 480 }).getContext('2d');
  for (const [index, base64] of base64Images.entries()) {
    context.drawImage(await decodeImage(base64), 0, 0);
    for (const [name, detectFace] of Object.entries(detectors)) {
      const startTime = performance.now();
      const isDetected = Boolean(await detectFace(canvas, index > 0));
      if (index) rows.push([name, performance.now() - startTime, isDetected]);
    }
  }
  return rows;
}"""


def trace_main_thread_tasks(page: Page) -> list[dict[str, Any]]:
    """Return the main-thread trace events of `page` during model loading and capture."""
    browser = page.context.browser
    browser.start_tracing(page=page, categories=["disabled-by-default-devtools.timeline"])
    start_capture(page)
    page.wait_for_timeout(TRACE_DURATION_SECONDS * 1000)
    click_button(page, "Stop")
    events = json.loads(browser.stop_tracing())["traceEvents"]
    thread_ids = {
        event["tid"] for event in events if event.get("args", {}).get("name") == "CrRendererMain"
    }
    return [
        event
        for event in events
        if event["name"] == "RunTask" and event["tid"] in thread_ids and "dur" in event
    ]


def route_peer_files(page: Page) -> None:
    for package, (sha512, file_names) in PEER_PACKAGES.items():
        for name, body in npm.fetch_package_files(package, sha512, file_names).items():
            response = {
                "body": body,
                "content_type": CONTENT_TYPES.get(name.rsplit(".")[-1], "text/plain"),
            }
            page.route(
                f"**/peer/{name}", lambda route, _, response=response: route.fulfill(**response)
            )


def main() -> None:
    portraits = datasets.read_dataset(harness.parse_data_directory(__doc__) / "london.parquet")[::8]
    sequences = [build_sequence(frames.pad_to_frame(row.image)) for row in portraits]
    timings = defaultdict(list)
    with (
        harness.start_demo() as demo,
        harness.open_learner_page(
            demo, *create_fake_camera_flags(demo.data_directory, sequences[0])
        ) as page,
    ):
        task_events = trace_main_thread_tasks(page)
        route_peer_files(page)
        page.evaluate(harness.SETUP_SCRIPT)
        page.evaluate(LOAD_DETECTORS_SCRIPT)
        for index, sequence in enumerate([sequences[0], *sequences]):
            rows = page.evaluate(TIME_SEQUENCE_SCRIPT, list(map(harness.encode_base64, sequence)))
            for name, *row in rows if index else []:  # The first sequence is a warm-up.
                timings[name].append(row)
    means_ms = {
        name: statistics.mean(duration_ms for duration_ms, _ in rows)
        for name, rows in timings.items()
    }
    print("| | Mean ms per frame | lms-fer's time as a ratio | Faces detected |")
    print("|---|---|---|---|")
    for name, rows in timings.items():
        detection_count = sum(is_detected for _, is_detected in rows)
        mean_ms = means_ms[name]
        time_ratio = means_ms["lms-fer"] / mean_ms
        print(f"| {name} | {mean_ms:.1f} | {time_ratio:.0%} | {detection_count} of {len(rows)} |")
    task_count = len(task_events)
    max_wall_ms = max(task["dur"] for task in task_events) / 1000
    max_cpu_ms = max(task.get("tdur", 0) for task in task_events) / 1000
    print(f"\nThe longest of {task_count:,} main-thread tasks: {max_wall_ms:.0f} ms.")
    print(f"The maximum CPU time of one task, which depends less on load: {max_cpu_ms:.0f} ms.")


if __name__ == "__main__":
    main()
