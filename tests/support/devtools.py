"""Drives Chromium over the DevTools protocol, because Playwright reports every tab as visible."""

import itertools
import json
import subprocess

from tests.support.processes import ManagedProcess, find_executable

CHROMIUM_FLAGS = [
    *("--headless", "--no-sandbox", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--use-fake-ui-for-media-stream", "--remote-debugging-pipe"),
    # Throttle a hidden tab's timers to one per minute immediately, not after five minutes.
    "--enable-features=IntensiveWakeUpThrottling:grace_period_seconds/0",
]


class DevToolsBrowser:
    def __init__(self, profile_directory, *flags):
        self.request_ids = itertools.count()
        # --remote-debugging-pipe reads from file descriptor 3 and writes to 4.
        self.chromium = ManagedProcess(
            *("sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", find_executable("chromium")),
            *(*CHROMIUM_FLAGS, *flags, f"--user-data-dir={profile_directory}", "about:blank"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def send_command(self, method, tab_id=None, **params):
        process = self.chromium.process
        request = {"id": next(self.request_ids), "method": method, "params": params}
        if tab_id:
            request["sessionId"] = tab_id
        process.stdin.write(json.dumps(request).encode() + b"\0")
        process.stdin.flush()
        while True:
            message = json.loads(bytes(iter(lambda: ord(process.stdout.read(1)), 0)))
            if message.get("id") == request["id"]:
                return message.get("result", {})

    def open_tab(self, url):
        """Open `url` in a new foreground tab, and return its DevTools session ID."""
        target = self.send_command("Target.createTarget", url=url)
        return self.send_command("Target.attachToTarget", flatten=True, **target)["sessionId"]

    def evaluate_script(self, tab_id, script):
        response = self.send_command(
            "Runtime.evaluate", tab_id, expression=script, returnByValue=True
        )
        return response.get("result", {}).get("value")

    def close(self):
        self.chromium.kill()
