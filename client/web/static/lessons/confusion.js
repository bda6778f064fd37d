// The "I'm lost" button of `_confusion.html`.

import { ApiClient, ApiError } from "./client.js";
import { getElement, showMessage } from "./dom.js";
import { getLessonPosition } from "./position.js";

const MESSAGE_DURATION_MS = 10_000;

/** The capture window replaces these as it follows another page. */
export const confusionButton = { activityId: 0, getPosition: getLessonPosition };

/** @param {HTMLElement} element */
function connectButton(element) {
  const api = new ApiClient(element, { isBoundToSignIn: true });
  confusionButton.activityId = Number(element.dataset.activity);
  let isSending = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let messageTimer;
  getElement(element, "button").addEventListener("click", async () => {
    if (isSending) return;
    isSending = true;
    clearTimeout(messageTimer);
    const body = { position: confusionButton.getPosition() };
    const result = await api.post(`activities/${confusionButton.activityId}/confusion/`, body).then(
      () => "sent",
      (error) => (error instanceof ApiError && error.status === 429 ? "rate_limited" : "failed"),
    );
    showMessage(element, result);
    if (result !== "failed") messageTimer = setTimeout(() => showMessage(element, null), MESSAGE_DURATION_MS);
    isSending = false;
  });
}

const element = document.querySelector("[data-confusion]");
if (element instanceof HTMLElement) connectButton(element);
