"""Tests the browser client's error handling. A test's docstring lists what it simulates."""

import base64
import contextlib
from datetime import UTC, datetime

import pytest

from tests.support import face_images
from tests.support.browser import (
    CAPTURE_EXPRESSION,
    TIMER_INTERCEPT_SCRIPT,
    click_button,
    count_captured_snapshots,
    create_page_sleep,
    expect_capture_state,
    expect_check_result,
    expect_message,
    is_camera_open,
    open_activity,
    start_capture,
    wait_for_logged_message,
)
from tests.support.devtools import DevToolsBrowser
from tests.support.waiting import wait_until

BUSY_CAMERA_SCRIPT = """() => {
  window.mockGetUserMedia = () => Promise.reject(new DOMException('', 'NotReadableError'));
}"""
# `cameraMode` is 'face', 'black', 'dim' or 'frozen'. Each stream starts with black frames.
CANVAS_CAMERA_SCRIPT = """async (base64Jpeg) => {
  const faceImage = await createImageBitmap(new Blob([Uint8Array.fromBase64(base64Jpeg)]));
  const canvas = Object.assign(document.createElement('canvas'), { width: 320, height: 240 });
  const context = canvas.getContext('2d');
  setInterval(() => {
    if (window.cameraMode === 'frozen') return;
    context.filter = `brightness(${{ black: 0, dim: 0.22 }[window.cameraMode] ?? 1})`;
    context.drawImage(faceImage, 0, 0, 320, 240);
  }, 100);
  window.mockGetUserMedia = () => {
    window.cameraMode = 'black';
    setTimeout(() => (window.cameraMode = 'face'), 1000);
    return canvas.captureStream();
  };
}"""
UPLOAD_SPY_SCRIPT = """{
  const originalFetch = fetch;
  window.images = [];
  window.fetch = (url, request) => {
    if (String(url).includes('/snapshots/')) images.push(request.body.join());
    return originalFetch(url, request);
  };
}"""


def use_test_pattern_cameras(camera_count):
    chromium_flags = [f"--use-fake-device-for-media-stream=device-count={camera_count}"]
    return pytest.mark.parametrize("camera_flags", [chromium_flags])


def get_live_track_labels(page):
    return page.evaluate(
        "tracks.filter((track) => track.readyState === 'live').map((track) => track.label)"
    )


def wait_for_second_session(demo):
    """Wait until two sessions have observations, and return the observations of the first."""
    wait_until(
        lambda: [bool(rows) for rows in demo.get_observations_by_session("learner")] == [True, True]
    )
    return demo.get_observations_by_session("learner")[0]


@pytest.fixture
def activity_page(demo_server, browser):
    return open_activity(browser, demo_server)


def test_capture_follows_camera_permission_changes(activity_page, browser):
    cdp_session = browser.new_cdp_session(activity_page)

    def set_permission(setting):
        permission_params = {"permission": {"name": "camera"}, "setting": setting}
        cdp_session.send("Browser.setPermission", permission_params)

    set_permission("denied")
    click_button(activity_page, "Start camera")
    expect_message(activity_page, "refused")
    set_permission("granted")
    expect_capture_state(activity_page, "capturing")
    set_permission("denied")
    expect_message(activity_page, "refused")
    assert not is_camera_open(activity_page)


@use_test_pattern_cameras(0)
def test_missing_camera_reports_no_camera(activity_page):
    click_button(activity_page, "Start camera")
    expect_message(activity_page, "no_camera")


def test_http_origin_reports_insecure(demo_server, browser, activity_page):
    def proxy_to_demo(route):
        url = route.request.url.replace("http://school.test", demo_server.url)
        route.fulfill(response=browser.request.get(url))

    browser.route("http://school.test/**", proxy_to_demo)
    activity_page.goto(activity_page.url.replace(demo_server.url, "http://school.test"))
    click_button(activity_page, "Start camera")
    expect_message(activity_page, "insecure")


@use_test_pattern_cameras(1)
def test_busy_camera_is_retried_until_available(activity_page):
    """Simulates a camera driver error in `getUserMedia`."""
    activity_page.evaluate(BUSY_CAMERA_SCRIPT)
    click_button(activity_page, "Start camera")
    expect_message(activity_page, "busy")
    activity_page.evaluate("mockGetUserMedia = null")
    expect_capture_state(activity_page, "capturing")


@use_test_pattern_cameras(2)
def test_selected_camera_persists_until_disconnected(activity_page):
    """Simulates the disconnection of the selected camera."""
    start_capture(activity_page)
    activity_page.locator("[data-picker] select").select_option(label="fake_device_1")
    wait_until(lambda: get_live_track_labels(activity_page) == ["fake_device_1"])
    activity_page.reload()
    start_capture(activity_page)
    assert get_live_track_labels(activity_page) == ["fake_device_1"]

    activity_page.evaluate("""() => {
      window.mockGetUserMedia = ({ video }) => {
        if (video.deviceId) throw new DOMException('', 'OverconstrainedError');
      };
      tracks[0].stop();
    }""")
    wait_for_logged_message(activity_page, "camera_lost")
    expect_message(activity_page, "camera_changed")
    assert get_live_track_labels(activity_page) == ["fake_device_0"]
    click_button(activity_page, "Stop")
    assert not is_camera_open(activity_page)


def test_lighting_changes_are_reported_after_warm_up(demo_server, activity_page):
    """Simulates the camera with a canvas."""
    activity_page.evaluate(CANVAS_CAMERA_SCRIPT, base64.b64encode(face_images.FACE_JPEG).decode())
    start_capture(activity_page)
    expect_check_result(activity_page, "light:good")
    assert wait_until(demo_server.get_observations)[0]["status"] == "ok"
    activity_page.evaluate("cameraMode = 'dim'")
    expect_check_result(activity_page, "light:dark")
    activity_page.evaluate("cameraMode = 'black'")
    expect_message(activity_page, "covered")
    wait_until(lambda: demo_server.get_observations()[-1]["status"] == "unusable")


def test_frozen_camera_is_reopened_without_uploading_stale_frames(demo_server, activity_page):
    """Simulates the camera with a canvas."""
    activity_page.evaluate(CANVAS_CAMERA_SCRIPT, base64.b64encode(face_images.FACE_JPEG).decode())
    start_capture(activity_page)
    wait_until(demo_server.get_observations)
    next_seq = activity_page.evaluate(f"""async () => {{
      const {{ session }} = {CAPTURE_EXPRESSION};
      window.cameraMode = 'frozen';
      return session.nextSeq;
    }}""")
    wait_for_logged_message(activity_page, "frozen")
    # Snapshot `next_seq` may contain the last frame that was rendered before the freeze.
    assert max(row["seq"] for row in wait_for_second_session(demo_server)) <= next_seq


@use_test_pattern_cameras(1)
def test_freeze_is_detected_without_frame_counter(demo_server, activity_page):
    """Simulates a frozen video stream in a browser that has no frame counter."""
    activity_page.evaluate("""() => {
      HTMLVideoElement.prototype.getVideoPlaybackQuality = () => ({ totalVideoFrames: 0 });
      delete window.VideoFrame;
    }""")
    start_capture(activity_page)
    wait_until(demo_server.get_observations)
    activity_page.eval_on_selector(
        "video", "(video) => { video.play = async () => {}; video.pause(); }"
    )
    wait_for_logged_message(activity_page, "frozen")


def test_suspend_with_clock_skew_starts_new_session_with_correct_timestamps(
    demo_server, activity_page
):
    """Simulates clock skew and a system suspend by offsetting Date.now."""
    start_time = datetime.now(UTC)
    activity_page.evaluate("""() => {
      const originalNow = Date.now;
      window.clockOffsetMs = -3e11;
      Date.now = () => originalNow() + clockOffsetMs;
    }""")
    start_capture(activity_page)
    wait_until(demo_server.get_observations)
    activity_page.evaluate("clockOffsetMs += 8 * 3600_000")
    wait_for_logged_message(activity_page, "woke")
    wait_for_second_session(demo_server)
    for row in demo_server.get_observations():
        assert start_time <= datetime.fromisoformat(row["captured_at"]) <= datetime.now(UTC)


@use_test_pattern_cameras(1)
def test_hidden_tab_continues_uploading_distinct_frames(demo_server, tmp_path, camera_flags):
    with contextlib.closing(DevToolsBrowser(tmp_path, *camera_flags)) as chromium:
        tab_id = chromium.open_tab(demo_server.metadata["link"])
        wait_until(lambda: chromium.evaluate_script(tab_id, "location.pathname") == "/demo/")
        tab_id = chromium.open_tab(f"{demo_server.url}/as/learner/activities/1/window/")
        wait_until(demo_server.get_observations)
        chromium.open_tab("about:blank")
        wait_until(lambda: chromium.evaluate_script(tab_id, "document.hidden"))
        chromium.evaluate_script(tab_id, UPLOAD_SPY_SCRIPT)
        # Throttled timers fire once per minute, too slowly for 5 snapshots before the timeout.
        wait_until(lambda: chromium.evaluate_script(tab_id, "images.length >= 5"))
        assert chromium.evaluate_script(tab_id, "document.hidden")
        assert chromium.evaluate_script(tab_id, "new Set(images).size === images.length")
    assert len(demo_server.get_observations_by_session("learner")) == 1


def test_queue_overflow_during_server_restart_keeps_newest_120_snapshots(
    demo_server, activity_page
):
    """Kills the real server, and simulates a long outage by queuing 125 snapshots at once."""
    start_capture(activity_page)
    wait_until(demo_server.get_observations)
    demo_server.server.kill()
    expect_message(activity_page, "offline")
    snapshot_count = activity_page.evaluate(f"""async () => {{
      const capture = {CAPTURE_EXPRESSION};
      const {{ Moment }} = await import('/static/capture/clock.js');
      const {{ session, outbox, camera }} = capture;
      const snapshot = {{ route: 'snapshots', body: (await camera.frame()).jpeg() }};
      for (let index = 0; index < 125; index++) outbox.add(session, snapshot, new Moment(), null);
      capture.pause();
      return session.nextSeq;
    }}""")
    expect_message(activity_page, "missed")
    demo_server.server.start()
    demo_server.wait_until_ready()
    expected_seqs = list(range(snapshot_count - 120, snapshot_count))

    def get_stored_seqs():
        return sorted(row["seq"] for row in demo_server.get_observations())

    wait_until(lambda: get_stored_seqs()[-120:] == expected_seqs)
    stored_seqs = get_stored_seqs()
    dropped_count = int(activity_page.locator("[data-missed]").text_content())
    assert expected_seqs[0] - 1 not in stored_seqs
    assert len(stored_seqs) + dropped_count >= snapshot_count


def test_upload_is_retried_only_after_retry_after_delay(demo_server, activity_page):
    """Simulates a 429 response, the expiry of its timer, and a captive portal's response."""
    mock_responses = [
        {"status": 429, "headers": {"Retry-After": "600"}, "json": {"code": "too_many_snapshots"}},
        {"status": 200, "body": "<h1>Wi-Fi login</h1>"},
    ]
    upload_attempts = []

    def handle_upload(route):
        upload_attempts.append(route.request)
        if mock_responses:
            route.fulfill(**mock_responses.pop(0))
        else:
            route.continue_()

    sleep = create_page_sleep(activity_page)
    activity_page.route("**/snapshots/?seq=0&*", handle_upload)
    activity_page.evaluate(TIMER_INTERCEPT_SCRIPT, 600_000)
    start_capture(activity_page)
    wait_until(lambda: activity_page.evaluate("'fireTimer' in window"), sleep=sleep)
    snapshot_count = count_captured_snapshots(activity_page)
    wait_until(lambda: count_captured_snapshots(activity_page) >= snapshot_count + 2, sleep=sleep)
    assert len(upload_attempts) == 1
    activity_page.evaluate("fireTimer()")
    assert wait_until(demo_server.get_observations, sleep=sleep)[0]["seq"] == 0
    assert len(upload_attempts) == 3


def test_expired_sign_in_stops_capture_without_restart(demo_server, browser, activity_page):
    """Simulates the expiry of the login session by deleting the cookies."""
    start_capture(activity_page)
    browser.clear_cookies()
    expect_message(activity_page, "signed_out")
    assert not is_camera_open(activity_page)
    open_activity(browser, demo_server)
    # Only the state "waiting" has a retry timer.
    expect_capture_state(activity_page, "off")
    assert len(demo_server.get_observations_by_session("learner")) == 1


def test_consent_withdrawal_in_another_tab_stops_capture(demo_server, browser, activity_page):
    # With uploads blocked, only the other tab's broadcast can stop capture.
    activity_page.route("**/snapshots/*", lambda route: route.abort())
    start_capture(activity_page)
    click_button(open_activity(browser, demo_server), "Withdraw consent")
    expect_message(activity_page, "no_consent")
    assert not is_camera_open(activity_page)
