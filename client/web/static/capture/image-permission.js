// Checks, before an image is uploaded, that the site still accepts images.

const HEARTBEAT_TIMEOUT_MS = 25_000;
const MIN_RECONNECT_INTERVAL_MS = 30_000;

/**
 * The server keeps a stream open while it accepts images, and closes it when the policy changes.
 * So a check needs a request only while the stream is down.
 */
export class ImagePermission {
  #api;
  #streamController = new AbortController();
  #connectedAt = -Infinity;
  #heartbeatAt = -Infinity;

  /** @param {{root: URL | string, get: (path: string) => Promise<{analysis?: string}>}} api */
  constructor(api) {
    this.#api = api;
  }

  /** @returns {Promise<string | null>} Null if an image may be uploaded, otherwise an error code. */
  async checkPolicy() {
    // Date.now, because performance.now can stop during a system suspend.
    if (Math.abs(Date.now() - this.#heartbeatAt) < HEARTBEAT_TIMEOUT_MS) return null;
    const { analysis } = await this.#api.get("client/");
    if (!analysis) return "unreachable";
    if (analysis === "device") return "policy_changed";
    if (performance.now() - this.#connectedAt > MIN_RECONNECT_INTERVAL_MS) this.#readStream();
    return null;
  }

  closeStream() {
    this.#streamController.abort();
    this.#connectedAt = -Infinity;
    this.#heartbeatAt = -Infinity;
  }

  async #readStream() {
    this.closeStream();
    this.#connectedAt = performance.now();
    this.#streamController = new AbortController();
    const { signal } = this.#streamController;
    try {
      // no-store, because Chromium's cache lock would delay a second tab's request for the same URL.
      const url = new URL("client/image-permission/", this.#api.root);
      const response = await fetch(url, { signal, redirect: "error", cache: "no-store" });
      if (!response.headers.get("Content-Type")?.startsWith("text/event-stream")) return;
      const reader = response.body?.getReader();
      while (reader && !(await reader.read()).done) this.#heartbeatAt = Date.now();
    } catch {
      // A failed stream is equivalent to a closed one.
    }
    if (!signal.aborted) this.#heartbeatAt = -Infinity;
  }
}
