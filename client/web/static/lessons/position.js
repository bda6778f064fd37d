// The learner's position in the lesson that this page shows.

// A snapshot covers the time until the next one, which must stay within the same slide's slot.
const MAX_SLOT_FRACTION = 0.8;

/** @returns {number | null} The position in seconds, or null if the page is hidden or has no player. */
export function getLessonPosition() {
  if (document.hidden) return null;
  const video = document.querySelector("video[data-lesson-video]");
  if (video instanceof HTMLVideoElement) {
    // A video that was never played is not being watched at 0:00.
    return video.played.length && !video.error && !video.ended ? video.currentTime : null;
  }
  const slides = document.querySelector("[data-slot-seconds][data-shown-at]");
  if (!(slides instanceof HTMLElement)) return null;
  const slotSeconds = Number(slides.dataset.slotSeconds);
  const dwellSeconds = (performance.now() - Number(slides.dataset.shownAt)) / 1000;
  return (Number(slides.dataset.slideNumber) - 1) * slotSeconds + Math.min(dwellSeconds, slotSeconds * MAX_SLOT_FRACTION);
}
