// Plays the moment of a clicked finding or curve point, and shows its slide and transcript.

import { ApiClient } from "./client.js";
import { formatClockTime, getElement, showMessage } from "./dom.js";
import { connectVideo, formatPosition } from "./video.js";

const TARGET_SELECTOR = "[data-position-seconds], [data-moment-at]";

const panel = getElement(document, "[data-moment]");
const video = connectVideo(panel);
const api = new ApiClient(panel);
let requestController = new AbortController();

/** @param {{slide_url: string | null, slide_number: number | null, slide_text: string, transcript: string}} moment */
function renderMoment({ slide_url, slide_number, slide_text, transcript }) {
  const figure = getElement(panel, "[data-moment-slide]");
  figure.hidden = !slide_url;
  if (slide_url) {
    Object.assign(getElement(figure, "img"), { src: slide_url, alt: slide_text });
    getElement(figure, "[data-slide-label]").textContent = String(slide_number);
  }
  Object.assign(getElement(panel, "[data-transcript]"), { textContent: transcript, hidden: !transcript });
}

/** @param {DOMStringMap} dataset The clicked element's. */
async function showMoment({ positionSeconds, endSeconds, momentAt = "" }) {
  const hasPosition = positionSeconds !== undefined;
  const query = new URLSearchParams(hasPosition ? { start_seconds: positionSeconds } : { at: momentAt });
  if (endSeconds) query.set("end_seconds", endSeconds);
  const timeLabel = hasPosition ? formatPosition(Number(positionSeconds)) : formatClockTime(momentAt);
  getElement(panel, "[data-moment-time]").textContent = timeLabel;
  getElement(panel, "[data-moment-hint]").hidden = true;
  getElement(panel, "[data-moment-body]").hidden = false;
  if (video) {
    getElement(panel, "[data-moment-video]").hidden = !hasPosition;
    video.pause();
  }
  if (video && hasPosition) {
    video.currentTime = Number(positionSeconds);
    // A later click interrupts play(), and connectVideo reports load errors.
    video.play().catch(() => null);
  }
  requestController.abort();
  requestController = new AbortController();
  const { signal } = requestController;
  const moment = await api.request(`activities/${panel.dataset.activity}/moment/?${query}`, { signal }).catch(() => null);
  if (signal.aborted) return;
  renderMoment(moment ?? { transcript: "" });
  if (!moment) showMessage(panel, "failed");
  else if (moment.transcript || moment.slide_url) showMessage(panel, null);
  else showMessage(panel, hasPosition ? "no_transcript" : "no_slide");
  panel.scrollIntoView({ block: "nearest" });
}

/** @param {Event} event */
function handleActivation(event) {
  const target = event.target instanceof Element && event.target.closest(TARGET_SELECTOR);
  if (!(target instanceof HTMLElement || target instanceof SVGElement)) return;
  event.preventDefault();
  showMoment(target.dataset);
}

document.addEventListener("click", handleActivation);
document.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && handleActivation(event));
