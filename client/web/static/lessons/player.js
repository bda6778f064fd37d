// The learner's player: keeps the slides in step with the video, and reports what is played.

import { ApiClient } from "./client.js";
import { getElement } from "./dom.js";
import { PlaybackReporter } from "./playback.js";
import { getLessonPosition } from "./position.js";
import { SlideViewer } from "./slides.js";
import { connectVideo } from "./video.js";

// A slide that is displayed for less than this counts as skipped.
const MIN_SLIDE_VIEW_MS = 2000;

/**
 * @param {HTMLVideoElement} video
 * @param {PlaybackReporter} reporter
 */
function reportVideoPlayback(video, reporter) {
  const addSample = () => {
    if (!video.seeking) reporter.addSample(video.currentTime, { playbackRate: video.playbackRate });
  };
  video.addEventListener("seeking", () => reporter.startSpan(video.currentTime));
  for (const eventName of ["play", "timeupdate"]) video.addEventListener(eventName, addSample);
  video.addEventListener("pause", () => reporter.flush());
}

/**
 * Reports the whole slot of each slide that is displayed for MIN_SLIDE_VIEW_MS.
 * @param {SlideViewer} viewer
 * @param {PlaybackReporter} reporter
 */
function reportSlideViews(viewer, reporter) {
  const slotSeconds = Number(viewer.element.dataset.slotSeconds);
  /** @type {number | null} */
  let reportedNumber = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const reportSlide = () => {
    const { slideNumber } = viewer;
    if (document.hidden || slideNumber === reportedNumber) return;
    if (slideNumber - 1 !== reportedNumber) reporter.startSpan((slideNumber - 1) * slotSeconds);
    reporter.extendSpan(slideNumber * slotSeconds);
    reportedNumber = slideNumber;
  };
  const restartTimer = () => {
    clearTimeout(timer);
    timer = setTimeout(reportSlide, MIN_SLIDE_VIEW_MS);
  };
  viewer.addEventListener("change", restartTimer);
  document.addEventListener("visibilitychange", restartTimer);
  restartTimer();
}

/**
 * Turns the slide when the video crosses a slide's start, so a learner can still page in between.
 * @param {HTMLVideoElement} video
 * @param {SlideViewer} viewer
 */
function synchronizeSlides(video, viewer) {
  let timedNumber = 0;
  video.addEventListener("timeupdate", () => {
    const slideNumber = viewer.findSlideNumber(video.currentTime);
    if (slideNumber !== timedNumber) viewer.showSlide(slideNumber || 1);
    timedNumber = slideNumber;
  });
}

/**
 * Keeps the position over a reload of this tab. Starting again at 0:00 would count as a rewatch.
 * @param {string} storageKey
 * @param {HTMLVideoElement | null} video
 * @param {SlideViewer | null} viewer
 */
function persistPosition(storageKey, video, viewer) {
  try {
    const storedValue = Number(sessionStorage.getItem(storageKey));
    if (storedValue && video) video.currentTime = storedValue;
    else if (storedValue) viewer?.showSlide(storedValue);
  } catch {
    return; // A browser can deny storage to an LMS's frame.
  }
  addEventListener("pagehide", () => {
    const value = video ? (video.ended ? 0 : video.currentTime) : viewer?.slideNumber;
    sessionStorage.setItem(storageKey, String(value));
  });
}

const player = getElement(document, "[data-player]");
const activityId = Number(player.dataset.activity);
const video = connectVideo(player);
const slidesElement = player.querySelector("[data-slides]");
const viewer = slidesElement instanceof HTMLElement ? new SlideViewer(slidesElement) : null;
if (video && viewer) synchronizeSlides(video, viewer);
persistPosition(`lms-fer-position:${player.dataset.person}:${video?.src ?? viewer?.slides[0].url}`, video, viewer);

if ("reportsPlayback" in player.dataset) {
  const reporter = new PlaybackReporter(new ApiClient(player, { isBoundToSignIn: true }), activityId);
  if (video) reportVideoPlayback(video, reporter);
  else if (viewer) reportSlideViews(viewer, reporter);
  document.addEventListener("visibilitychange", () => reporter.flush());
  addEventListener("pagehide", () => reporter.flush());
}

// The small capture window, opened from this page, polls for the position.
addEventListener("message", ({ data, origin, source }) => {
  if (origin !== location.origin || data?.lmsFer !== "where") return;
  const reply = { lmsFer: "position", activity: activityId, seconds: getLessonPosition() };
  source?.postMessage(reply, { targetOrigin: origin });
});
