// Tracks the reports of the site's open pages, and selects the page that is being read.

// A page reports when it is hidden or unloaded, so silence usually means a busy main thread.
export const REPORT_TTL_MS = 10_000;
const POSITION_TTL_MS = 3000;

/**
 * @typedef {{seconds: number, durationSeconds?: number, playbackRate?: number, isEnded?: boolean}} Playback
 * @typedef {object} Report A message from embed.js.
 * @property {string} pageId
 * @property {string | null} token
 * @property {string} browserId
 * @property {boolean} isRefused True if the site refused to issue a token.
 * @property {boolean} isVisible
 * @property {boolean} isUnloaded
 * @property {number} activeAt The time of the page's last load, focus or input.
 * @property {Playback | null} playback
 * @typedef {Report & {origin: string, receivedAt: number}} Page
 */

export class PageTracker {
  /** @type {Map<string, Page>} */
  #pages = new Map();

  /**
   * @param {Report} report
   * @param {string} origin
   */
  addReport(report, origin) {
    if (report.isUnloaded) this.#pages.delete(report.pageId);
    else this.#pages.set(report.pageId, { ...report, origin, receivedAt: performance.now() });
  }

  /** @returns {Page[]} The pages that reported within REPORT_TTL_MS. */
  getOpenPages() {
    for (const { pageId, receivedAt } of this.#pages.values()) {
      if (performance.now() - receivedAt > REPORT_TTL_MS) this.#pages.delete(pageId);
    }
    return [...this.#pages.values()];
  }

  /** @returns {Page | undefined} The visible page that was used last. */
  getCurrentPage() {
    return this.getOpenPages()
      .filter((page) => page.isVisible)
      .sort((first, second) => second.activeAt - first.activeAt)[0];
  }
}

/**
 * @param {{seconds: number | null, isEnded?: boolean} | null | undefined} playback
 * @param {number} receivedAt The `performance.now()` at which `playback` arrived.
 * @returns {number | null} The position in `playback`, or null if it is stale or invalid, or the video has ended.
 */
export function getPosition(playback, receivedAt) {
  if (performance.now() - receivedAt > POSITION_TTL_MS) return null;
  const seconds = playback?.seconds ?? Number.NaN;
  return Number.isFinite(seconds) && seconds >= 0 && !playback?.isEnded ? seconds : null;
}
