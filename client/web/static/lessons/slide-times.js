import { getElement } from "./dom.js";
import { connectVideo, formatPosition } from "./video.js";

const video = connectVideo(document);
for (const button of document.querySelectorAll("[data-set-time]")) {
  const input = getElement(document, `#${button.getAttribute("data-set-time")}`, HTMLInputElement);
  button.addEventListener("click", () => {
    input.value = formatPosition(video?.currentTime ?? 0);
  });
}
