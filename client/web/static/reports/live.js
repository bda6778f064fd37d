// Polls a live view, and replaces its counts with a message whenever they are out of date.

const POLL_INTERVAL_MS = 2000;
const REQUEST_TIMEOUT_MS = 8000;
const ACCESS_DENIED_STATUSES = [401, 403, 404];

/**
 * @param {string} url
 * @returns {Promise<{html?: string, error?: "signed-out" | "offline"}>}
 */
async function fetchFragment(url) {
  try {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const response = await fetch(url, { redirect: "manual", cache: "no-store", signal });
    if (response.ok) return { html: await response.text() };
    const isDenied =
      response.type === "opaqueredirect" || ACCESS_DENIED_STATUSES.includes(response.status);
    return { error: isDenied ? "signed-out" : "offline" };
  } catch {
    return { error: "offline" };
  }
}

/** @param {HTMLElement} view */
async function pollView(view) {
  const content = /** @type {HTMLElement} */ (view.querySelector("[data-live-content]"));
  let renderedHtml = "";
  while (view.isConnected) {
    // A hidden tab does not poll, so its counts would be stale when it is shown again.
    const { html = "", error } = document.hidden ? {} : await fetchFragment(`${view.dataset.live}`);
    for (const message of view.querySelectorAll("[data-live-error]")) {
      message.toggleAttribute("hidden", message.getAttribute("data-live-error") !== error);
    }
    if (!html || html !== renderedHtml) {
      const focusedHref = content.querySelector("a:focus")?.getAttribute("href");
      content.innerHTML = html;
      renderedHtml = html;
      const links = [...content.querySelectorAll("a")];
      links.find((link) => link.getAttribute("href") === focusedHref)?.focus({ preventScroll: true });
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
}

for (const view of document.querySelectorAll("[data-live]")) {
  pollView(/** @type {HTMLElement} */ (view));
}
