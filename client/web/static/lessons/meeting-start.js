// Opens the instructor's live class page in a small window.

for (const form of document.querySelectorAll("form[data-start-meeting]")) {
  const action = form.getAttribute("action");
  form.addEventListener("submit", () => {
    // The server replays its response to an identical form, which may name a class that has ended.
    form.setAttribute("action", `${action}?nonce=${Date.now()}`);
    // A new window cannot read the partitioned cookies of an LMS's frame, so the frame shows the page.
    const windowName = `lms-fer-meeting-${action}`;
    const popup = window === window.top && open("", windowName, "popup,width=440,height=760");
    form.setAttribute("target", popup ? windowName : "_self");
  });
}
