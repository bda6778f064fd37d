import { Problem } from "./problem.js";

const TIMEOUT_MS = 20_000;
const MAX_RETRY_AFTER_MS = 3600_000;
const PROBLEMS = {
  not_authenticated: "signed_out",
  authentication_failed: "signed_out",
  // With a session cookie, the endpoints that this client calls return it only for a CSRF failure.
  permission_denied: "signed_out",
  consent_required: "no_consent",
  consent_ended: "no_consent",
  site_not_ready: "site_not_ready",
  archived: "archived",
  not_found: "not_found",
  session_ended: "superseded",
  images_refused: "policy_changed",
  outputs_refused: "policy_changed",
  model_changed: "policy_changed",
  too_old: "too_old",
};

/** The server's API. A call gives the answer's JSON, or throws a Problem. */
export class Api {
  constructor(root, csrf) {
    Object.assign(this, { root, csrf });
  }

  /** Signing in again, in any tab, changes the cookie under this page. */
  get headers() {
    return { "X-CSRFToken": document.cookie.match(/\blms_fer_csrf=(\w+)/)?.[1] ?? this.csrf };
  }

  get(path) {
    return this.#call(path, {});
  }

  /** The body is a JPEG's bytes, or else something to send as JSON. */
  post(path, body, options = {}) {
    const isImage = body instanceof Uint8Array;
    const headers = { ...this.headers, "Content-Type": isImage ? "image/jpeg" : "application/json" };
    return this.#call(path, { ...options, method: "POST", headers, body: isImage ? body : JSON.stringify(body) });
  }

  async #call(path, options) {
    const request = { ...options, redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) };
    const answer = await fetch(new URL(path, this.root), request).catch(() => null);
    if (!answer) throw new Problem("unreachable");
    if (answer.status === 204) return {};
    if (answer.status === 413) throw new Problem("rejected");
    // What is not JSON came from a proxy or a Wi-Fi portal, whatever its status.
    const body = await answer.json().catch(() => null);
    if (!(body instanceof Object) || answer.status >= 500 || [408, 429].includes(answer.status)) {
      throw new Problem("unreachable", retryAfterMs(answer.headers));
    }
    if (!answer.ok) throw new Problem(PROBLEMS[body.code] ?? "rejected");
    return body;
  }
}

/** Retry-After is seconds, or a date by the server's clock. */
export function retryAfterMs(headers) {
  const asked = headers.get("Retry-After");
  const delayMs = /^\d+$/.test(asked) ? asked * 1000 : Date.parse(asked) - Date.parse(headers.get("Date"));
  return Math.min(Math.max(0, delayMs || 0), MAX_RETRY_AFTER_MS);
}
