// Converts samples of a lesson's position to spans played without a seek, and uploads them.

const UPLOAD_INTERVAL_MS = 10_000;
const MAX_SPANS_PER_REQUEST = 100;
const MAX_PENDING_SPANS = 1000;
// The server ignores old spans, so a page that stays open continues in a new one.
const MAX_SPAN_AGE_MS = 3600_000;
const SEEK_TOLERANCE_SECONDS = 1.5;
const DEFAULT_MAX_PLAYBACK_RATE = 2;

/**
 * @typedef {{post(path: string, body: object, options?: RequestInit): Promise<unknown>}} ApiClient
 * @typedef {{key: string, startedAtMs: number, startSeconds: number, endSeconds: number}} Span
 */

/** @returns {string} 32 random hex digits. `crypto.randomUUID` exists only on HTTPS pages. */
function createKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Reports one activity's playback. The server stores it only with the learner's consent. */
export class PlaybackReporter {
  /** @type {Span | null} */
  #span = null;
  /** @type {Set<Span>} Spans that changed since their last upload. */
  #pendingSpans = new Set();
  /** @type {number | null} */
  #durationSeconds = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #uploadTimer;
  #sampledAtMs = 0;

  /**
   * @param {ApiClient} api
   * @param {number} activityId
   */
  constructor(api, activityId) {
    this.api = api;
    this.activityId = activityId;
  }

  /**
   * Records the current position. Call it about once a second, also while the video is paused.
   * A change that playback at `playbackRate` cannot explain is a seek. A null position is ignored.
   * @param {number | null} seconds
   * @param {{durationSeconds?: number | null, playbackRate?: number}} [video]
   */
  addSample(seconds, { durationSeconds = null, playbackRate = DEFAULT_MAX_PLAYBACK_RATE } = {}) {
    if (seconds === null || !Number.isFinite(seconds) || seconds < 0) return;
    if (durationSeconds && Number.isFinite(durationSeconds)) this.#durationSeconds = durationSeconds;
    const maxAdvance = ((performance.now() - this.#sampledAtMs) / 1000) * playbackRate;
    this.#sampledAtMs = performance.now();
    const advance = seconds - (this.#span?.endSeconds ?? Number.NEGATIVE_INFINITY);
    if (advance < -SEEK_TOLERANCE_SECONDS || advance > maxAdvance + SEEK_TOLERANCE_SECONDS) {
      this.startSpan(seconds);
    } else {
      this.extendSpan(seconds);
    }
  }

  /**
   * Records a seek to `seconds`.
   * @param {number} seconds
   */
  startSpan(seconds) {
    this.#span = { key: createKey(), startedAtMs: 0, startSeconds: seconds, endSeconds: seconds };
  }

  /**
   * Records that playback has reached `seconds` without a seek.
   * @param {number} seconds
   */
  extendSpan(seconds) {
    if (this.#span?.startedAtMs && performance.now() - this.#span.startedAtMs > MAX_SPAN_AGE_MS) {
      this.startSpan(this.#span.endSeconds);
    }
    const span = this.#span;
    if (!span || seconds <= span.endSeconds) return;
    span.startedAtMs ||= performance.now();
    span.endSeconds = seconds;
    this.#enqueueSpans([span]);
  }

  /** Uploads the pending spans now. Call it when the page is hidden or the activity changes. */
  async flush() {
    clearTimeout(this.#uploadTimer);
    this.#uploadTimer = undefined;
    const spans = [...this.#pendingSpans].slice(0, MAX_SPANS_PER_REQUEST);
    if (!spans.length) return;
    for (const span of spans) this.#pendingSpans.delete(span);
    // Ages come from the monotonic clock, so a change of the system clock does not move a span.
    const sentAtMs = Date.now();
    const body = {
      spans: spans.map((span) => ({
        key: span.key,
        started_at: new Date(sentAtMs - (performance.now() - span.startedAtMs)).toISOString(),
        start_seconds: span.startSeconds,
        end_seconds: span.endSeconds,
      })),
      duration_seconds: this.#durationSeconds,
      sent_at: new Date(sentAtMs).toISOString(),
    };
    try {
      await this.api.post(`activities/${this.activityId}/playback/`, body, { keepalive: true });
      this.#enqueueSpans([]);
    } catch (error) {
      if (/** @type {{code?: string}} */ (error).code === "unreachable") return this.#enqueueSpans(spans);
      // Playback from before a consent or a sign-in must not be sent after it.
      this.#pendingSpans.clear();
      this.#span = null;
    }
  }

  /** @param {Span[]} spans */
  #enqueueSpans(spans) {
    for (const span of spans) {
      if (this.#pendingSpans.size < MAX_PENDING_SPANS) this.#pendingSpans.add(span);
    }
    if (this.#pendingSpans.size) this.#uploadTimer ??= setTimeout(() => this.flush(), UPLOAD_INTERVAL_MS);
  }
}
