import { getElement } from "./dom.js";

/**
 * Shows a message while the video of `_video.html` in `parent` cannot be loaded.
 * @param {ParentNode} parent
 * @returns {HTMLVideoElement | null} That video, or null if `parent` has none.
 */
export function connectVideo(parent) {
  const video = parent.querySelector("video");
  if (!video) return null;
  const updateMessage = () => getElement(parent, "[data-video-error]").toggleAttribute("hidden", !video.error);
  video.addEventListener("error", updateMessage);
  updateMessage();
  return video;
}

/**
 * @param {number} position In seconds.
 * @returns {string} m:ss, or h:mm:ss from one hour.
 */
export function formatPosition(position) {
  const [hours, minutes, seconds] = new Date(position * 1000).toISOString().slice(11, 19).split(":");
  return Number(hours) ? `${Number(hours)}:${minutes}:${seconds}` : `${Number(minutes)}:${seconds}`;
}
