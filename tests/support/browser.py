"""Playwright helpers for the camera panel."""

from playwright.sync_api import expect

from tests.support.waiting import wait_until

# Records opened tracks in `tracks`. Tests set `mockGetUserMedia` to throw or return a mock stream.
CAMERA_SPY_SCRIPT = """
window.tracks = [];
window.MediaDevices ??= class {};
const originalGetUserMedia = MediaDevices.prototype.getUserMedia;
MediaDevices.prototype.getUserMedia = async function (constraints) {
  const mockStream = await window.mockGetUserMedia?.(constraints);
  const stream = mockStream ?? (await originalGetUserMedia.call(this, constraints));
  tracks.push(...stream.getTracks());
  return stream;
};
"""

# Adds each displayed message's code to `loggedMessages`, since polling can miss transient messages.
MESSAGE_LOG_SCRIPT = """
window.loggedMessages = new Set();
new MutationObserver(() => {
  for (const message of document.querySelectorAll('[data-problem]:not([hidden])')) {
    loggedMessages.add(message.dataset.problem);
  }
}).observe(document, { subtree: true, attributeFilter: ['hidden'] });
"""

# Intercepts a timer of at least `minDelayMs`, which then expires when the test calls `fireTimer`.
TIMER_INTERCEPT_SCRIPT = """(minDelayMs) => {
  const originalPostMessage = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (timer) {
    if (!(timer.ms >= minDelayMs)) originalPostMessage.call(this, timer);
    else window.fireTimer = () => originalPostMessage.call(this, { ...timer, ms: 0 });
  };
}"""

# Seeks to `seconds`, plays until the position has advanced, and pauses.
PLAY_SCRIPT = """async (video, seconds) => {
  Object.assign(video, { muted: true, playbackRate: 8, currentTime: seconds });
  await video.play();
  while (video.currentTime < seconds + 3) await new Promise(requestAnimationFrame);
  video.pause();
  // The page's last sample comes with this event, and the next seek must not precede it.
  await new Promise((resolve) => video.addEventListener('pause', resolve, { once: true }));
}"""

CAPTURE_EXPRESSION = "(await import('/static/capture/panel.js')).capture"


def create_fake_camera_flags(directory, jpeg_frames):
    """Write `jpeg_frames` as a video in `directory`, and return Chromium's fake camera flags."""
    video_path = directory / "camera.mjpeg"
    video_path.write_bytes(b"".join(jpeg_frames))
    return ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={video_path}"]


def create_page_sleep(page):
    """Return a `sleep` function for `wait_until` that dispatches the events of `page`."""
    return lambda seconds: page.wait_for_timeout(seconds * 1000)


def is_camera_open(page):
    return page.evaluate("window.tracks.some((track) => track.readyState === 'live')")


def count_captured_snapshots(page):
    """Return the number of snapshots queued in the current session, whether or not uploaded."""
    return page.evaluate(f"async () => {CAPTURE_EXPRESSION}.session.nextSeq")


def open_activity(browser, demo):
    page = browser.new_page()
    page.add_init_script(CAMERA_SPY_SCRIPT + MESSAGE_LOG_SCRIPT)
    page.goto(demo.metadata["link"])
    page.goto(f"{demo.url}/as/learner/activities/{demo.metadata['activity']}/")
    return page


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def choose_file(page, kind, name, data):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    page.locator(f"[data-upload={kind}] input").set_input_files(file)


def locate_message(page, code):
    return page.locator(f"[data-problem={code}]")


def expect_message(page, code):
    expect(locate_message(page, code)).to_be_visible()


def expect_check_result(page, result):
    """Assert that the framing and lighting check displays `result`, such as "light:good"."""
    expect(page.locator(f"[data-verdict='{result}']")).to_be_visible()


def wait_for_logged_message(page, code):
    wait_until(
        lambda: page.evaluate("(code) => loggedMessages.has(code)", code),
        sleep=create_page_sleep(page),
    )


def expect_capture_state(page, state):
    expect(page.locator("[data-capture]")).to_have_attribute("data-state", state)


def start_capture(page):
    click_button(page, "Start camera")
    expect_capture_state(page, "capturing")
