// Choosing the part of a picture that is sent. The rest never leaves the browser.

import { onDrag } from "./dragging.js";

const LONGEST_SIDE = 1600;
const SHOWN_SIDE = 900;

export class Cropper {
  constructor(part) {
    this.whole = part.querySelector("[data-whole]");
    this.cut = part.querySelector("[data-cut]");
    this.edges = ["left", "top", "right", "bottom"].map((name) => part.querySelector(`[name=${name}]`));
    part.addEventListener("input", () => this.paint());
    onDrag(this.whole, (path) => {
      if (path.length < 2) return;
      const sides = [this.whole.width, this.whole.height];
      this.choose([...path[0], ...path.at(-1)].map((at, edge) => (100 * at) / sides[edge % 2]));
    });
  }

  show(picture, percentages) {
    this.picture?.close();
    this.picture = picture;
    fit(this.whole, picture.width, picture.height, SHOWN_SIDE);
    this.choose(percentages);
  }

  choose(percentages) {
    this.edges.forEach((edge, number) => (edge.value = percentages[number]));
    this.paint();
  }

  box({ width, height }) {
    const [x1, y1, x2, y2] = this.edges.map((edge) => edge.valueAsNumber / 100);
    const [across, down] = [Math.abs(x2 - x1) * width, Math.abs(y2 - y1) * height];
    return [Math.min(x1, x2) * width, Math.min(y1, y2) * height, across || 1, down || 1];
  }

  paint() {
    const { whole, cut, picture } = this;
    const shown = whole.getContext("2d");
    shown.reset();
    shown.drawImage(picture, 0, 0, whole.width, whole.height);
    shown.rect(0, 0, whole.width, whole.height);
    shown.rect(...this.box(whole));
    shown.fillStyle = "#000a";
    shown.fill("evenodd");

    const box = this.box(picture);
    fit(cut, box[2], box[3], LONGEST_SIDE);
    const sent = cut.getContext("2d");
    sent.imageSmoothingQuality = "high";
    sent.drawImage(picture, ...box, 0, 0, cut.width, cut.height);
  }

  // PNG keeps a drawing's transparency.
  file() {
    return new Promise((resolve) => this.cut.toBlob(resolve, "image/png"));
  }
}

function fit(canvas, width, height, side) {
  const scale = Math.min(1, side / Math.max(width, height));
  canvas.width = Math.ceil(width * scale);
  canvas.height = Math.ceil(height * scale);
}
