/**
 * @template {Element} [T=HTMLElement]
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {{new (): T}} [type]
 * @returns {T} The first match of `selector`. Throws unless it is an instance of `type`.
 */
export function getElement(parent, selector, type) {
  const element = parent.querySelector(selector);
  if (!(element instanceof (type ?? HTMLElement))) throw new TypeError(`No element matches ${selector}.`);
  return /** @type {T} */ (element);
}

/**
 * Shows the message in `parent` whose `data-message` is `code`, and hides the others.
 * @param {ParentNode} parent
 * @param {string | null} code
 */
export function showMessage(parent, code) {
  for (const message of parent.querySelectorAll("[data-message]")) {
    message.toggleAttribute("hidden", message.getAttribute("data-message") !== code);
  }
}

/** @param {number} durationMs */
export function sleep(durationMs) {
  return new Promise((resolve) => setTimeout(resolve, durationMs));
}

/** @param {string | number} time An ISO timestamp, or milliseconds since the epoch. */
export function formatClockTime(time) {
  return new Date(time).toLocaleTimeString(document.documentElement.lang, { timeStyle: "short", hour12: false });
}
