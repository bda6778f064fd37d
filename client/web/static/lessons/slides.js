import { getElement } from "./dom.js";

/** @typedef {{url: string, text: string, startSeconds: number | null}} Slide */

/** The viewer of `_slides.html`. Dispatches `change` when its buttons turn the slide. */
export class SlideViewer extends EventTarget {
  /** @param {HTMLElement} element */
  constructor(element) {
    super();
    this.element = element;
    /** @type {Slide[]} */
    this.slides = JSON.parse(getElement(element, "script").textContent);
    for (const button of element.querySelectorAll("button")) {
      button.addEventListener("click", () => {
        const slideNumber = this.slideNumber + Number(button.dataset.step);
        if (!this.slides[slideNumber - 1]) return;
        this.showSlide(slideNumber);
        this.dispatchEvent(new Event("change"));
      });
    }
    this.showSlide(this.slideNumber);
  }

  /** The displayed slide, from 1, or 0 if there is none. */
  get slideNumber() {
    return Number(this.element.dataset.slideNumber);
  }

  /** @param {number} slideNumber */
  showSlide(slideNumber) {
    const slide = this.slides[slideNumber - 1];
    if (slide) {
      Object.assign(getElement(this.element, "img"), { src: slide.url, alt: slide.text, hidden: false });
      getElement(this.element, "[data-current-slide]").textContent = String(slideNumber);
      Object.assign(this.element.dataset, { slideNumber, shownAt: performance.now() });
    }
    // A button with the `disabled` attribute would lose the keyboard focus.
    for (const button of this.element.querySelectorAll("button")) {
      button.ariaDisabled = String(!this.slides[this.slideNumber - 1 + Number(button.dataset.step)]);
    }
  }

  /**
   * @param {number} seconds
   * @returns {number} The slide with the latest start at or before `seconds`, or 0 if there is none.
   */
  findSlideNumber(seconds) {
    const starts = this.slides.map(({ startSeconds }) =>
      startSeconds !== null && startSeconds <= seconds ? startSeconds : Number.NaN,
    );
    return starts.lastIndexOf(Math.max(...starts.filter(Number.isFinite))) + 1;
  }
}
