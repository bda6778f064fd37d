// Exchanges a page's embed token for a sign-in and an activity.

const REQUEST_TIMEOUT_MS = 20_000;

/**
 * @typedef {import("./pages.js").Page} Page
 * @typedef {{activity: number, title: string, window: string}} Entry
 */

/**
 * @param {string | null} token
 * @returns {(string | null)[] | null} The unverified issuer, subject, course and activity, or null if malformed.
 */
export function parseExternalIds(token) {
  try {
    const base64 = String(token).split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const { iss, sub, course, activity } = JSON.parse(new TextDecoder().decode(bytes));
    return [iss, sub, course, activity].map((id) => (id === null || id === undefined ? null : String(id)));
  } catch {
    return null;
  }
}

export class TokenExchange {
  /** @type {Map<string, Entry>} By external ids, so that a page works after its token expires. */
  #entries = new Map();
  /** @type {{token: string | null, cause: string} | null} */
  #rejection = null;
  #isPending = false;

  /** @param {string} enterUrl */
  constructor(enterUrl) {
    this.enterUrl = enterUrl;
  }

  /** @param {Page} page */
  getEntry(page) {
    return this.#entries.get(JSON.stringify(parseExternalIds(page.token)));
  }

  /**
   * @param {Page} page
   * @returns {string | null} The server's reason for rejecting the token of `page`, or null.
   */
  getRejection(page) {
    return this.#rejection?.token === page.token ? this.#rejection.cause : null;
  }

  /**
   * Sends the token of `page`, unless it was rejected or a request is pending.
   * @param {Page} page
   * @returns {Promise<boolean>} True if the server accepted or rejected the token.
   */
  async requestEntry(page) {
    if (this.#isPending || this.getRejection(page)) return false;
    const { token, origin, browserId } = page;
    const body = new URLSearchParams({ token: token ?? "", origin, browser: browserId });
    this.#isPending = true;
    try {
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const response = await fetch(this.enterUrl, { method: "POST", body, signal });
      if (response.ok) {
        this.#entries.set(JSON.stringify(parseExternalIds(token)), await response.json());
        return true;
      }
      const errorPage = new DOMParser().parseFromString(await response.text(), "text/html");
      // A response without a cause is from a proxy or an outage, so the next poll retries.
      const cause = errorPage.querySelector("[data-cause]")?.textContent;
      if (cause) this.#rejection = { token, cause };
      return Boolean(cause);
    } catch {
      return false;
    } finally {
      this.#isPending = false;
    }
  }
}
