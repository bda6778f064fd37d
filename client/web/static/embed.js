// The one script that another site adds. docs/embedding.md describes its attributes and calls.
(() => {
  const { src, dataset } = document.currentScript;
  const server = new URL(src).origin;
  const SILENT_MS = 3000;
  const TOKEN_FRESH_MS = 30_000;
  const TOKEN_TIMEOUT_MS = 10_000;
  // A window that is still loading misses a message, so a stop is repeated for this long.
  const STOP_VALIDITY_MS = 10_000;
  const LOGOUT_SELECTOR = dataset.logoutSelector ?? 'a[href*="/login/logout.php"]';
  const pageId = createRandomId();
  // Only the tab that opened the window can reach it, so that tab relays for the site's other tabs.
  const tabs = new BroadcastChannel(`lms-fer ${server}`);
  let { token } = dataset;
  let tokenAt = token ? Date.now() : 0;
  let tokenRequest = null;
  let isRefused = false;
  let isUnloaded = false;
  let positionSource;
  let activeAt = Date.now();
  let isConnected = false;
  let popup = null;
  let silence = null;

  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.style.cssText = `position: fixed; left: 1rem; bottom: 1rem; z-index: 2000; padding: 0.6rem 1rem;
    border: 0; border-radius: 2rem; color: #fff; font: 600 14px system-ui, sans-serif; cursor: pointer`;
  button.addEventListener("click", () => lmsFer.start());

  function createRandomId() {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  /** Returns the stored value of `name`, after storing `value` if it is given. Blocked storage returns `value`. */
  function accessStorage(name, value) {
    try {
      if (value !== undefined) localStorage.setItem(`lms-fer-${name}`, value);
      return localStorage.getItem(`lms-fer-${name}`);
    } catch {
      return value;
    }
  }

  const browserId = accessStorage("browser") ?? accessStorage("browser", createRandomId());

  function setState(state) {
    const capturing = state === "capturing";
    button.textContent = capturing ? (dataset.capturingLabel ?? "● Camera on") : (dataset.label ?? "Start lesson camera");
    button.style.background = capturing ? "#c42b1c" : "#2459c9";
    if (state === lmsFer.state) return;
    lmsFer.state = state;
    dispatchEvent(new CustomEvent("lms-fer", { detail: state }));
  }

  async function fetchToken() {
    tokenAt = Date.now();
    const signal = AbortSignal.timeout(TOKEN_TIMEOUT_MS);
    const response = await fetch(dataset.tokenUrl, { redirect: "manual", cache: "no-store", signal });
    const body = await response.text();
    // An outage keeps the current token, and so does setActivity() during the request.
    if (response.status >= 500 || [408, 429].includes(response.status) || tokenAt === Infinity) return;
    isRefused = !response.ok;
    token = response.ok ? body.trim() : null;
  }

  /** Starts a refresh if one is due, and waits for it only if there is no token. */
  async function freshToken() {
    if (dataset.tokenUrl && Date.now() - tokenAt > TOKEN_FRESH_MS) tokenRequest = fetchToken().catch(() => {});
    if (!token) await tokenRequest;
    return token;
  }

  /** Forces a refresh, because the user may have logged out in another tab. */
  function discardToken() {
    if (dataset.tokenUrl && tokenAt !== Infinity) [token, tokenAt, isRefused] = [null, 0, false];
  }

  /** Ends the sign-ins that other people left in this browser. Sends one request per change of user. */
  async function identifyBrowser() {
    const previousUser = accessStorage("user");
    if (dataset.user === previousUser || !(await freshToken())) return;
    const payload = token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const user = dataset.user ?? String(JSON.parse(atob(payload)).sub);
    if (user === previousUser) return;
    const body = new URLSearchParams({ token, browser: browserId });
    const response = await fetch(`${server}/embed/identify/`, { method: "POST", body, credentials: "include" });
    if (response.ok) accessStorage("user", user);
  }

  /** Returns the videos in `root` and in its same-origin frames. */
  function findVideos(root) {
    // Moodle plays WebM and Ogg in an <ogvjs> element, which has the properties of <video>.
    return [...root.querySelectorAll("video, ogvjs, iframe")].flatMap((element) =>
      element.localName !== "iframe" ? element : element.contentDocument ? findVideos(element.contentDocument) : [],
    );
  }

  /** Returns the largest video, or the first of equals. A camera or a muted loop is not a lesson. */
  function findLessonVideo() {
    const getArea = (video) => video.offsetWidth * video.offsetHeight;
    return findVideos(document)
      .filter((video) => getArea(video) && !video.srcObject && !(video.loop && video.defaultMuted))
      .sort((first, second) => getArea(second) - getArea(first))[0];
  }

  function readPlayback() {
    const source = positionSource === undefined ? findLessonVideo() : positionSource;
    if (typeof source === "number") return { seconds: source };
    if (!source || source.isConnected === false) return null;
    const isUnplayed = source.played?.length === 0 || (source.paused && !source.currentTime);
    if (isUnplayed) return null;
    const { currentTime, duration, playbackRate, ended } = source;
    return { seconds: currentTime, durationSeconds: duration, playbackRate, isEnded: ended };
  }

  function isVisible() {
    return !isUnloaded && (!document.hidden || Boolean(document.pictureInPictureElement));
  }

  function sendToWindow(message) {
    if (popup && !popup.closed) popup.postMessage(message, server);
    else tabs.postMessage(message);
  }

  async function sendReport() {
    if (!isConnected) return;
    if (isVisible()) await freshToken();
    const page = { pageId, activeAt, isVisible: isVisible(), isUnloaded, playback: readPlayback() };
    sendToWindow({ lmsFer: "here", token, isRefused, browserId, ...page });
  }

  function handlePoll({ state }) {
    isConnected = true;
    setState(state ?? "starting");
    clearTimeout(silence);
    silence = setTimeout(() => setState("off"), SILENT_MS);
    if (Date.now() - accessStorage("stopped-at") < STOP_VALIDITY_MS) sendToWindow({ lmsFer: "stop" });
    else sendReport();
  }

  addEventListener("message", ({ origin, source, data }) => {
    if (origin !== server || data?.lmsFer !== "where") return;
    popup = source;
    tabs.postMessage(data);
    handlePoll(data);
  });

  tabs.onmessage = ({ data }) => {
    if (data.lmsFer === "where") handlePoll(data);
    else popup?.postMessage(data, server);
  };

  for (const type of ["focus", "pointerdown", "keydown", "wheel"]) {
    addEventListener(type, () => (activeAt = Date.now()), { capture: true, passive: true });
  }
  for (const type of ["pause", "seeked"]) addEventListener(type, sendReport, { capture: true });
  for (const type of ["pageshow", "pagehide"]) {
    addEventListener(type, () => {
      isUnloaded = type === "pagehide";
      sendReport();
    });
  }
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) {
      activeAt = Date.now();
      discardToken();
    }
    sendReport();
  });
  addEventListener("click", ({ target }) => target.closest?.(LOGOUT_SELECTOR) && lmsFer.signOut(), { capture: true });

  window.lmsFer = {
    state: "off",
    /** Call it from a click, or the browser blocks the window. */
    start() {
      accessStorage("stopped-at", 0);
      activeAt = Date.now();
      if (lmsFer.state === "off") discardToken();
      if (popup && !popup.closed) freshToken().then(sendReport).then(() => sendToWindow({ lmsFer: "start" }));
      else if (lmsFer.state !== "capturing") {
        popup = open(`${server}/embed/window/`, "lms-fer-capture", "popup,width=400,height=560");
      }
      popup?.focus();
    },
    stop() {
      accessStorage("stopped-at", Date.now());
      sendToWindow({ lmsFer: "stop" });
    },
    signOut() {
      sendToWindow({ lmsFer: "signOut" });
      navigator.sendBeacon(`${server}/embed/sign-out/`, new URLSearchParams({ browser: browserId }));
    },
    setActivity(newToken) {
      [token, tokenAt, isRefused, positionSource] = [newToken, Infinity, false, undefined];
      identifyBrowser().catch(() => {});
      sendReport();
    },
    /** Seconds into the lesson, or a video element to read them from. Null disables the position. */
    setPosition(source) {
      positionSource = source;
    },
  };

  setState("off");
  // The window reports a malformed token, and the next page retries a failed request.
  identifyBrowser().catch(() => {});
  if (dataset.button !== "none") {
    if (document.body) document.body.append(button);
    else addEventListener("DOMContentLoaded", () => document.body.append(button));
  }
})();
