// Renews a sign-in that came from a launch while the page is in use, and clears the page once it has ended.

const CHECK_INTERVAL_MS = 60_000;

const script = /** @type {HTMLScriptElement} */ (document.querySelector("[data-sign-in-url]"));
const { signInUrl = "", signedOutUrl = "", person } = script.dataset;
let wasUsed = false;

/** @returns {boolean} True if the page was used since the last check, is a visible frame, or plays a video. */
function isInUse() {
  // The camera's preview is a video too. The LMS unloads a frame when its user logs out.
  const isPlaying = [...document.querySelectorAll("video")].some(
    (video) => !video.paused && video.readyState > video.HAVE_NOTHING,
  );
  return wasUsed || isPlaying || (window !== top && !document.hidden);
}

/** @param {boolean} shouldRenew */
async function checkSignIn(shouldRenew) {
  const status = await fetch(shouldRenew ? signInUrl : `${signInUrl}?passive`)
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  if (status?.person === undefined || String(status.person) === person) return;
  // The capture window cancels this event, and disconnects instead.
  if (dispatchEvent(new Event("sign-in-ended", { cancelable: true }))) location.replace(signedOutUrl);
}

for (const type of ["pointerdown", "keydown", "wheel", "lesson-activity"]) {
  addEventListener(type, () => (wasUsed = true), { capture: true, passive: true });
}
document.addEventListener("visibilitychange", () => document.hidden || checkSignIn(false));
addEventListener("focus", () => checkSignIn(false));
setInterval(() => {
  checkSignIn(isInUse());
  wasUsed = false;
}, CHECK_INTERVAL_MS);
