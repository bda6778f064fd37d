// What every page does: tell the server the viewer's time zone, and keep live parts fresh.

import { Api } from "./capture/api.js";
import { sendSavedRequests } from "./capture/memory.js";

const REFRESH_SECONDS = 2;
const RESUBMIT_GUARD_MS = 2000;

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const attributes = isSecureContext ? "SameSite=None; Secure; Partitioned" : "SameSite=Lax";
document.cookie = `lms_fer_zone=${zone}; Path=/; Max-Age=31536000; ${attributes}`;

async function keepFresh(part) {
  let shown;
  for (let wait = 0; part.isConnected; wait = part.dataset.every ?? REFRESH_SECONDS) {
    await new Promise((resolve) => setTimeout(resolve, wait * 1000));
    // Replacing it would close an open table, or take the keyboard's focus away.
    const inUse = part.querySelector("details[open], :focus-visible");
    if (!part.dataset.refresh || document.hidden || inUse) continue;
    const answer = await fetch(part.dataset.refresh, { redirect: "error" }).catch(() => null);
    const html = answer?.ok && (await answer.text());
    if (html && html !== shown) part.innerHTML = shown = html;
  }
}

document.querySelectorAll("[data-refresh]").forEach(keepFresh);

/** Makes a double click submit a POST form once. No button is disabled, so downloads and Back still work. */
function preventDuplicateSubmissions() {
  let lastSubmission = null;
  const cancelEvent = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  // On a fast server, the second click hits a button of the next page.
  const handleClick = (event) => {
    const button = event.target.closest?.("button, input");
    if (event.detail > 1 && button?.type === "submit" && button.form) cancelEvent(event);
  };
  // A double tap or a repeated Enter has no click count.
  const handleSubmit = (event) => {
    const { target: form, submitter, timeStamp } = event;
    if (form.getAttribute("method")?.toLowerCase() !== "post") return;
    const isRepeat = lastSubmission?.form === form && lastSubmission.submitter === submitter;
    if (isRepeat && timeStamp - lastSubmission.timeStamp < RESUBMIT_GUARD_MS) cancelEvent(event);
    else lastSubmission = { form, submitter, timeStamp };
  };
  addEventListener("click", handleClick, { capture: true });
  addEventListener("submit", handleSubmit, { capture: true });
  for (const type of ["input", "pageshow"]) addEventListener(type, () => (lastSubmission = null));
}

preventDuplicateSubmissions();

// A tab that is capturing stops at once, not at its next snapshot.
const tabs = new BroadcastChannel("lms-fer-capture");
const person = Number(document.body.dataset.person) || null;
for (const form of document.querySelectorAll("[data-withdraws]")) {
  form.addEventListener("submit", () => tabs.postMessage({ withdrawn: form.dataset.withdraws }));
}
document.querySelector("[data-sign-out]")?.addEventListener("submit", () => tabs.postMessage({ signedOutPerson: person }));
tabs.postMessage({ pagePerson: person });

const csrfToken = document.querySelector("[name=csrfmiddlewaretoken]")?.value;
sendSavedRequests(new Api(new URL(document.body.dataset.api, location), csrfToken), person);

// Two steps of LTI, each of which hands back to the LMS.
document.querySelector("[data-submit-at-once]")?.submit();
document.querySelector("[data-close-registration]")?.addEventListener("click", () => {
  (opener ?? parent).postMessage({ subject: "org.imsglobal.lti.close" }, "*");
});
