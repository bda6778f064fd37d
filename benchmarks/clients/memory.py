"""Each client's memory use while it uploads 3,600 snapshots at the camera's frame rate."""

import argparse
import contextlib
import itertools
import sqlite3
import statistics
import sys
import time
from collections import defaultdict

import psutil

from benchmarks.clients import harness
from tests.support import face_images
from tests.support.browser import create_fake_camera_flags
from tests.support.devtools import DevToolsBrowser
from tests.support.processes import DemoServer
from tests.support.waiting import wait_until

BIN_COUNT = 6
SAMPLE_INTERVAL_SECONDS = 2
CAMERA_IMAGES = [face_images.compose_scene((150 + 2 * index, 60, 1.6)) for index in range(20)]
# The browser and desktop start scripts shorten the capture interval. The timeline chart is removed,
# because it plots the whole session, so its memory use grows with the snapshot count.
BROWSER_START_SCRIPT = """import('/static/capture/panel.js').then(({ capture }) => {
  document.querySelectorAll('[data-refresh]').forEach((chart) => chart.remove());
  const descriptor = { get: () => 0.01, set() {} };
  const overrideInterval = () => Object.defineProperty(capture.session, 'interval', descriptor);
  capture.addEventListener('change', () => capture.session?.interval === 1 && overrideInterval());
  capture.start();
})"""
DESKTOP_START_SCRIPT = """
from lms_fer_client.cli import main
from lms_fer_client.upload_queue import Session
Session.interval_seconds = property(lambda session: 0.05, lambda session, seconds: None)
main()
"""


def measure_memory_mb(process: psutil.Process) -> float:
    """Return the total unique set size (USS) of `process` and its descendants."""
    total_bytes = 0
    for tree_process in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total_bytes += tree_process.memory_full_info().uss
    return total_bytes / 1e6


def execute_sql(demo: DemoServer, sql: str) -> tuple[int]:
    database_path = demo.data_directory / "lms-fer.sqlite3"
    with contextlib.closing(
        sqlite3.connect(database_path, timeout=30, isolation_level=None)
    ) as connection:
        return connection.execute(sql).fetchone()


def count_snapshots(demo: DemoServer) -> int:
    return execute_sql(demo, "select count(*) from capture_snapshot")[0]


def sample_memory(demo: DemoServer, pid: int, target_count: int, initial_count: int) -> list[float]:
    """Return the median memory use in MB of process `pid` in each of BIN_COUNT upload count bins.

    Sampling ends when `demo` has stored `initial_count + target_count` snapshots.
    """
    memory_mb_by_bin = defaultdict(list)
    deadline = time.monotonic() + target_count
    while (upload_count := count_snapshots(demo) - initial_count) < target_count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{upload_count} of {target_count} snapshots in {target_count} s")
        if upload_count:
            bin_index = upload_count * BIN_COUNT // target_count
            memory_mb_by_bin[bin_index].append(measure_memory_mb(psutil.Process(pid)))
        # Refill the rate limit bucket, which the shortened interval would exhaust.
        execute_sql(demo, "update capture_allowance set snapshots = 120")
        time.sleep(SAMPLE_INTERVAL_SECONDS)
    return [statistics.median(memory_mb_by_bin[bin_index]) for bin_index in range(BIN_COUNT)]


def start_browser_client(demo: DemoServer) -> int:
    """Start capture against `demo` in Chromium, and return Chromium's process ID."""
    chromium_flags = create_fake_camera_flags(
        demo.data_directory, map(face_images.encode_image, CAMERA_IMAGES)
    )
    browser = DevToolsBrowser(demo.data_directory / "profile", *chromium_flags)
    demo.cleanup.callback(browser.close)
    tab_id = browser.open_tab(demo.metadata["link"])
    wait_until(lambda: browser.evaluate_script(tab_id, "location.pathname") == "/demo/")
    tab_id = browser.open_tab(f"{demo.url}/as/learner/activities/1/")
    wait_until(lambda: browser.evaluate_script(tab_id, "!!document.querySelector('footer')"))
    browser.evaluate_script(tab_id, BROWSER_START_SCRIPT)
    return browser.chromium.process.pid


def start_desktop_client(demo: DemoServer) -> int:
    """Start capture against `demo` in the desktop client, and return the client's process ID."""
    demo.env["QT_QPA_PLATFORM"] = "offscreen"
    return demo.spawn_process(
        *(sys.executable, "-c", DESKTOP_START_SCRIPT, "--server", demo.url, "--count", 10**9),
        *("--token", demo.metadata["tokens"]["learner"], "--activity", 1),
        *(
            "--source",
            face_images.write_video(
                demo.data_directory / "camera.avi", *CAMERA_IMAGES * 10, fps=20
            ),
        ),
    ).process.pid


def main() -> None:
    launchers = {"browser": start_browser_client, "desktop": start_desktop_client}
    analysis_locations = ["device", "server"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=3600)
    parser.add_argument("--clients", nargs="+", choices=launchers, default=launchers)
    parser.add_argument(
        "--analysis", nargs="+", choices=analysis_locations, default=analysis_locations
    )
    options = parser.parse_args()
    bin_edges = (f"{options.snapshots * (index + 1) // BIN_COUNT:,}" for index in range(BIN_COUNT))
    rows = [f"| MB, up to snapshot | {' | '.join(bin_edges)} |", "|---" * (BIN_COUNT + 1) + "|"]
    for client_name, location in itertools.product(options.clients, options.analysis):
        with harness.start_demo() as demo:
            demo.set_policy(location)
            initial_count = count_snapshots(demo)
            pid = launchers[client_name](demo)
            medians_mb = sample_memory(demo, pid, options.snapshots, initial_count)
        cells = " | ".join(f"{median_mb:.0f}" for median_mb in medians_mb)
        rows.append(f"| The {client_name} client, analyzing on the {location} | {cells} |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
