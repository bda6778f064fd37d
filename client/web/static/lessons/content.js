// The instructor's page that attaches a video, captions and slides.

import { ApiClient, ApiError } from "./client.js";
import { getElement, showMessage, sleep } from "./dom.js";
import { uploadFile } from "./upload.js";

const METADATA_TIMEOUT_MS = 20_000;

let activeUploadCount = 0;

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>}
 */
function confirmReplacement(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "replace"), { once: true });
  });
}

/**
 * Uploads `file`, and shows the progress or the error in `section`.
 * @param {HTMLElement} section
 * @param {File} file
 * @param {boolean} replace
 * @returns {Promise<boolean>} True if the file was attached.
 */
async function runUpload(section, file, replace) {
  const controller = new AbortController();
  const progressBar = getElement(section, "progress", HTMLProgressElement);
  getElement(section, "[data-cancel]").onclick = () => controller.abort();
  try {
    await uploadFile(new ApiClient(section), file, {
      activityId: Number(section.dataset.activity),
      kind: String(section.dataset.upload),
      replace,
      signal: controller.signal,
      onProgress: (phase, fraction = progressBar.value) => {
        progressBar.value = fraction;
        showMessage(section, phase);
      },
    });
    showMessage(section, "done");
    return true;
  } catch (error) {
    if (controller.signal.aborted) showMessage(section, null);
    else if (!(error instanceof ApiError) || error.code === "unreachable") showMessage(section, "failed");
    else if (error.code === "signed_out") showMessage(section, error.code);
    else {
      getElement(section, "[data-message=refused]").textContent = error.message;
      showMessage(section, "refused");
    }
    return false;
  }
}

/** @param {HTMLElement} section */
function connectUpload(section) {
  const input = getElement(section, "input[type=file]", HTMLInputElement);
  const progressRow = getElement(section, "[data-progress]");
  const dialog = section.querySelector("dialog");
  input.addEventListener("change", async () => {
    const file = input.files?.[0];
    if (file && (!dialog || (await confirmReplacement(dialog)))) {
      input.disabled = true;
      progressRow.hidden = false;
      activeUploadCount++;
      const isAttached = await runUpload(section, file, dialog !== null);
      activeUploadCount--;
      input.disabled = isAttached;
      progressRow.hidden = true;
      // A reload would interrupt another upload, or clear its error.
      const hasError = document.querySelector("[data-upload] .error:not([hidden])");
      if (isAttached && !activeUploadCount && !hasError) location.assign(section.dataset.pageUrl ?? "");
    }
    input.value = "";
  });
}

/**
 * @param {string} url
 * @returns {Promise<number | null>} The duration in seconds, or null if this browser cannot play `url`.
 */
function measureVideo(url) {
  const video = Object.assign(document.createElement("video"), { preload: "metadata", src: url });
  return new Promise((resolve) => {
    video.addEventListener("loadedmetadata", () => resolve(video.videoWidth ? video.duration : null));
    video.addEventListener("error", () => resolve(null));
    sleep(METADATA_TIMEOUT_MS).then(() => resolve(null));
  });
}

/** @param {HTMLFormElement} form */
function connectUrlForm(form) {
  const allowedOrigins = JSON.parse(getElement(form, "script").textContent);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    getElement(form, "button", HTMLButtonElement).disabled = true;
    const url = getElement(form, "[name=url]", HTMLInputElement).value;
    const seconds = allowedOrigins.includes(URL.parse(url)?.origin) ? await measureVideo(url) : null;
    getElement(form, "[name=duration_seconds]", HTMLInputElement).value = String(seconds ?? "");
    form.submit();
  });
}

for (const section of document.querySelectorAll("[data-upload]")) {
  if (section instanceof HTMLElement) connectUpload(section);
}
const urlForm = document.querySelector("[data-video-url-form]");
if (urlForm instanceof HTMLFormElement) connectUrlForm(urlForm);
addEventListener("beforeunload", (event) => activeUploadCount && event.preventDefault());
