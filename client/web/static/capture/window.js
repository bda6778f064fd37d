// The small capture window. It asks the LMS's tab where the learner is, once a second, and any
// course page that has the embed script answers.

import { getPosition, PageTracker, REPORT_TTL_MS } from "../embed/pages.js";
import { parseExternalIds, TokenExchange } from "../embed/tokens.js";
import { confusionButton } from "../lessons/confusion.js";
import { PlaybackReporter } from "../lessons/playback.js";
import { Api } from "./api.js";
import { sleep } from "./clock.js";
import { capture } from "./panel.js";

const ASK_EVERY_MS = 1000;
const WARN_AFTER_MS = 30_000;
const STOP_AFTER_MS = 60_000;
// Without the embed script an open tab says nothing, so the learner is asked after this long.
const UNHEARD_LESSON_MS = 45 * 60_000;
// The camera stays open for this long between two pages, and takes no snapshot.
const CAMERA_RELEASE_DELAY_MS = 3000;
const MAX_RESUME_DELAY_MS = 10 * 60_000;
// A closing tab reports that it is hidden just before it reports that it is unloaded.
const UNLOAD_REPORT_DELAY_MS = 250;
// The error code of a capture that resumes when a lesson page is read again.
const NO_LESSON_PAGE = "no_lesson_page";

const lesson = JSON.parse(document.getElementById("lesson").textContent);
const api = capture?.api ?? new Api(new URL(lesson.apiUrl, location), lesson.csrfToken);
const pages = new PageTracker();
const tokens = new TokenExchange(lesson.enterUrl);
const windows = new BroadcastChannel("lms-fer-window");
// An opener that is a frame ends with its page. The tab around it stays.
const tab = opener?.top;
const sharesPlayback = Boolean(document.querySelector("[data-shares-playback]"));
const loadedAt = Date.now();
let hasScript = new URLSearchParams(location.search).has("script");
// The URL's fragment marks a stopped window, so that a reload does not start the camera.
let isStartPending = !location.hash;
let isClosing = false;
let presentUntil = Date.now() + UNHEARD_LESSON_MS;
let keptGoingUntil = 0;
let reportedAt = 0;
let suspendedAt = null;
let player = null;
let reporter = null;
/** The id of the page that is charged with the time, or null. */
let lessonPageId = null;

function showNotice(name) {
  for (const notice of document.querySelectorAll("[data-notice]")) notice.hidden = notice.dataset.notice !== name;
}

function isCaptureRequested() {
  return isStartPending || Boolean(capture?.isOn) || capture?.problem === NO_LESSON_PAGE;
}

function isPlayerOpen() {
  return player?.activity === lesson.activity && performance.now() - player.receivedAt < REPORT_TTL_MS;
}

function getCurrentPosition() {
  const page = pages.getCurrentPage();
  if (hasScript && page?.pageId !== lessonPageId) return null;
  return isPlayerOpen() ? getPosition(player, player.receivedAt) : getPosition(page?.playback, page?.receivedAt);
}

function navigateTo(url) {
  isClosing = true;
  location.replace(url);
}

async function finishCapture() {
  isClosing = true;
  await Promise.all([capture?.finish(), reporter?.flush()]);
}

/** Signs the window out, and replaces it with a page that shows the notice `reason` and no name. */
async function disconnect(reason) {
  if (isClosing || !lesson.activity) return;
  capture?.stop(reason === "left" ? "left" : "signed_out");
  await finishCapture();
  const body = new URLSearchParams({ person: lesson.person });
  await fetch(lesson.signOutUrl, { method: "POST", body, keepalive: true }).catch(() => {});
  navigateTo(`${lesson.connectUrl}#${reason}`);
}

/** Ends the session, and turns the camera off after CAMERA_RELEASE_DELAY_MS. */
function leaveLesson() {
  // A learner who only switched tabs has not exited the lesson.
  const isStillOpen = pages.getOpenPages().some(({ pageId }) => pageId === lessonPageId);
  capture?.suspend(isStillOpen ? "paused" : null);
  reporter?.flush();
  [lessonPageId, reporter] = [null, null];
  suspendedAt ??= Date.now();
  const suspendedMs = Date.now() - suspendedAt;
  if (capture?.isOn && suspendedMs >= CAMERA_RELEASE_DELAY_MS) capture.stop(NO_LESSON_PAGE);
  if (suspendedMs > MAX_RESUME_DELAY_MS && isCaptureRequested()) {
    isStartPending = false;
    capture?.stop("left");
  }
}

function startIfRequested(isOffPage) {
  const isCurrent = capture?.isOn && suspendedAt === null && capture.isOffPage === isOffPage;
  const shouldStart = isCaptureRequested() && !isCurrent;
  [isStartPending, suspendedAt] = [false, null];
  if (!capture) return;
  capture.isOffPage = isOffPage;
  if (shouldStart) capture.start();
}

function enterLesson(page, { activity, title }) {
  if (activity !== lesson.activity) {
    // After setActivity() the page is still open, but its previous lesson is over.
    if (page.pageId === lessonPageId) lessonPageId = null;
    leaveLesson();
    lesson.activity = confusionButton.activityId = activity;
    if (capture) capture.activity = activity;
    document.querySelector("[data-title]").textContent = title;
  }
  lessonPageId = page.pageId;
  if (sharesPlayback) reporter ??= new PlaybackReporter(api, activity);
  startIfRequested(false);
}

/** Sends the token of `page` to the server if needed. Returns its entry, or the notice to show instead. */
function resolvePage(page) {
  if (page.isRefused) return { notice: "refused" };
  const externalIds = parseExternalIds(page.token);
  if (!externalIds) return { notice: "bad_token" };
  if (externalIds[3] === null) return { notice: "no_lesson_page" };
  const entry = tokens.getEntry(page);
  if (!entry) tokens.requestEntry(page).then((isAnswered) => isAnswered && updateWindow());
  const rejection = tokens.getRejection(page);
  if (rejection) document.querySelector("[data-refusal]").textContent = rejection;
  return { entry, notice: rejection && "rejected" };
}

function connectToPage(page) {
  if (!isStartPending) return showNotice(location.hash.slice(1));
  if (!tab) return showNotice("no_opener");
  if (!page) return showNotice(Date.now() - Math.max(loadedAt, reportedAt) > REPORT_TTL_MS ? "no_answer" : "connecting");
  const { entry, notice } = resolvePage(page);
  if (entry) navigateTo(`${entry.window}?script`);
  showNotice(notice ?? "connecting");
}

function followPage(page) {
  const isSilent = Date.now() - Math.max(loadedAt, reportedAt) > STOP_AFTER_MS;
  if (isSilent && capture?.problem !== "superseded") return disconnect("left");
  if (page?.isRefused) return disconnect("refused");
  const externalIds = parseExternalIds(page?.token);
  const isChanged = (index) => externalIds && externalIds[index] !== lesson.externalIds?.[index];
  if (isChanged(0) || isChanged(1)) return disconnect("signed_out");
  const { entry, notice } = page ? resolvePage(page) : { notice: "no_lesson_page" };
  if (entry && !isChanged(2)) enterLesson(page, entry);
  else leaveLesson();
  // Each course's capture needs a click in that course.
  if (isChanged(2) && !isStartPending && isCaptureRequested()) capture.stop("left");
  if (isChanged(2) && entry) navigateTo(`${entry.window}?script${isStartPending ? "" : "#off"}`);
  showNotice(notice);
}

/** Without the embed script, only our own player can say what the learner is reading. */
function followTab() {
  if (isPlayerOpen()) presentUntil = Date.now() + UNHEARD_LESSON_MS;
  else if (!tab || tab.closed) presentUntil = Math.min(presentUntil, Date.now());
  // A script or a player answers the first poll, so no off-page session starts before then.
  if (isPlayerOpen() || Date.now() - loadedAt > ASK_EVERY_MS) startIfRequested(!isPlayerOpen());
  const away = Date.now() - Math.max(presentUntil, keptGoingUntil);
  showNotice(capture?.isOn && away > WARN_AFTER_MS ? "leaving" : null);
  if (capture?.isOn && away > STOP_AFTER_MS) capture.stop("left");
}

function updateWindow() {
  if (isClosing) return;
  const page = pages.getCurrentPage();
  if (!lesson.activity) return connectToPage(page);
  if (capture?.problem === "signed_out") return disconnect("signed_out");
  if (hasScript) followPage(page);
  else followTab();
  if (isClosing) return;
  document.querySelector("[data-lesson-tools]").hidden = hasScript && !lessonPageId;
  document.querySelector("[data-keep-off]").hidden = !capture || !isCaptureRequested();
  const fragment = capture && !isCaptureRequested() ? "#off" : "";
  if (fragment !== location.hash) history.replaceState(null, "", location.pathname + location.search + fragment);
}

async function handleReport(report, origin) {
  [hasScript, reportedAt] = [true, Date.now()];
  pages.addReport(report, origin);
  if (report.isVisible) dispatchEvent(new Event("lesson-activity"));
  else await sleep(UNLOAD_REPORT_DELAY_MS);
  updateWindow();
  if (report.playback && report.isVisible && report.pageId === lessonPageId) {
    reporter?.addSample(report.playback.seconds, report.playback);
  }
}

function ask() {
  if (tab && !tab.closed) {
    const idleState = lesson.activity || !isStartPending ? "off" : "starting";
    const state = capture?.state === "waiting" ? "starting" : (capture?.state ?? idleState);
    for (const origin of lesson.origins) tab.postMessage({ lmsFer: "where", state }, origin);
    opener?.postMessage({ lmsFer: "where" }, location.origin);
  }
  updateWindow();
}

addEventListener("message", async ({ data, origin }) => {
  if (origin === location.origin && data?.lmsFer === "position") player = { ...data, receivedAt: performance.now() };
  if (!lesson.origins.includes(origin)) return;
  if (data?.lmsFer === "here") handleReport(data, origin);
  if (data?.lmsFer === "signOut") disconnect("signed_out");
  if (data?.lmsFer === "start") {
    isStartPending = true;
    suspendedAt &&= Date.now();
    updateWindow();
  }
  if (data?.lmsFer === "stop" && !isClosing) {
    await finishCapture();
    close();
  }
});
addEventListener("sign-in-ended", (event) => {
  event.preventDefault();
  disconnect("signed_out");
});
addEventListener("pagehide", () => reporter?.flush());

// A window that another tab opens replaces this one.
windows.postMessage("opened");
windows.onmessage = () => {
  capture?.stop("superseded");
  close();
};

if (lesson.activity) {
  const keepGoing = () => (keptGoingUntil = Date.now() + UNHEARD_LESSON_MS);
  document.querySelector("[data-keep-going]").addEventListener("click", keepGoing);
  document.querySelector("[data-keep-off]").addEventListener("click", () => capture.stop());
  for (const start of document.querySelectorAll("[data-do=start]")) {
    start.addEventListener("click", () => capture.problem === "left" && keepGoing(), { capture: true });
  }
  // These run after the panel's handlers, which may start the camera while no lesson page is read.
  for (const type of ["click", "change"]) {
    document.addEventListener(type, ({ target }) => {
      if (target.closest("[data-keep-off], [data-do=stop]")) isStartPending = false;
      if (target.closest("[data-do=start]") && suspendedAt) suspendedAt = Date.now() - CAMERA_RELEASE_DELAY_MS;
      updateWindow();
    });
  }
  confusionButton.getPosition = getCurrentPosition;
  if (capture) capture.position = getCurrentPosition;
}
document.querySelector("[data-close]").addEventListener("click", () => finishCapture().then(() => close()));
// Not setInterval, which slows down when the window is behind another.
(async () => {
  for (; ; await sleep(ASK_EVERY_MS)) ask();
})();
