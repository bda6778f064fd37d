// API requests for the lesson pages. Unlike capture's client, it exposes the server's error detail.

const CSRF_COOKIE_PATTERN = /\blms_fer_csrf=(\w+)/;
const TIMEOUT_MS = 20_000;

export class ApiError extends Error {
  /**
   * @param {string} code The server's error code, `signed_out`, or `unreachable` if a retry may succeed.
   * @param {string} [detail]
   * @param {number} [status]
   */
  constructor(code, detail = code, status = 0) {
    super(detail);
    this.code = code;
    this.status = status;
  }
}

export class ApiClient {
  /**
   * @param {HTMLElement} element Has the attributes of `_api_attributes.html`.
   * @param {{isBoundToSignIn?: boolean}} [options] With `isBoundToSignIn`, writes fail after any
   *   later sign-in, so that a page left open on a shared computer records nothing for the next user.
   */
  constructor(element, { isBoundToSignIn = false } = {}) {
    const { api = "", csrf = "" } = element.dataset;
    this.root = new URL(api, location.href);
    this.getCsrfToken = () => (!isBoundToSignIn && document.cookie.match(CSRF_COOKIE_PATTERN)?.[1]) || csrf;
  }

  /**
   * @param {string} path
   * @param {object} body
   * @param {RequestInit} [options]
   */
  post(path, body, options = {}) {
    const headers = { "Content-Type": "application/json" };
    return this.request(path, { ...options, method: "POST", headers, body: JSON.stringify(body) });
  }

  /**
   * @param {string} path
   * @param {RequestInit & {timeoutMs?: number}} [options]
   * @returns {Promise<any>} The JSON response. Rejects with ApiError, or with the reason of `signal`.
   */
  async request(path, { timeoutMs = TIMEOUT_MS, signal, ...options } = {}) {
    const response = await fetch(new URL(path, this.root), {
      ...options,
      headers: { "X-CSRFToken": this.getCsrfToken(), ...options.headers },
      redirect: "error",
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
    }).catch(() => null);
    if (response?.status === 204) return {};
    const body = await response?.json().catch(() => null);
    signal?.throwIfAborted();
    if (!response || !body || response.status >= 500 || [408, 429].includes(response.status)) {
      throw new ApiError("unreachable", body?.detail, response?.status);
    }
    if (response.ok) return body;
    const isSignedOut = response.status === 401 || body.code === "permission_denied";
    throw new ApiError(isSignedOut ? "signed_out" : body.code, body.detail, response.status);
  }
}
