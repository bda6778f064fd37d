// The graphs read a grey picture of this size, so no more is taken.
const LONGEST_SIDE = 320;
const JPEG_QUALITY = 0.9;
const COVERED_DEVIATION = 6;
const DARK_MEAN = 40;
const [GLARE_LEVEL, GLARE_SHARE] = [250, 0.35];

const canvas = document.createElement("canvas");
const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

/** A small grey picture: one byte a pixel. */
export class Frame {
  static async of(video) {
    const copy = await copyOf(video).catch(() => null);
    const frame = new Frame(copy ?? video, video.videoWidth, video.videoHeight);
    copy?.close();
    return frame;
  }

  constructor(source, sourceWidth, sourceHeight) {
    const scale = Math.min(1, LONGEST_SIDE / Math.max(sourceWidth, sourceHeight));
    const [width, height] = [sourceWidth, sourceHeight].map((side) => Math.max(1, Math.round(side * scale)));
    Object.assign(canvas, { width, height });
    context.drawImage(source, 0, 0, width, height);
    const { data } = context.getImageData(0, 0, width, height);
    context.clearRect(0, 0, width, height);
    const pixels = new Uint8Array(width * height);
    for (let at = 0; at < pixels.length; at++) {
      pixels[at] = 0.299 * data[4 * at] + 0.587 * data[4 * at + 1] + 0.114 * data[4 * at + 2] + 0.5;
    }
    Object.assign(this, { pixels, width, height, light: lightOf(pixels) });
  }

  equals(other) {
    return this.pixels.every((value, at) => value === other.pixels[at]);
  }

  jpeg() {
    const { pixels, width, height } = this;
    const image = new ImageData(width, height);
    for (let at = 0; at < pixels.length; at++) {
      image.data[4 * at] = image.data[4 * at + 1] = image.data[4 * at + 2] = pixels[at];
      image.data[4 * at + 3] = 255;
    }
    Object.assign(canvas, { width, height });
    context.putImageData(image, 0, 0);
    // Not toBlob: that waits for idle time, and a browser may keep a Blob on disk.
    const text = atob(canvas.toDataURL("image/jpeg", JPEG_QUALITY).split(",")[1]);
    context.clearRect(0, 0, width, height);
    return Uint8Array.from(text, (letter) => letter.charCodeAt(0));
  }
}

/**
 * Chromium caches each frame that is drawn straight from a video, up to 400 MB of them, but not
 * this copy. Null where the browser cannot make it, or does not say that it would be upright.
 */
async function copyOf(video) {
  const frame = new VideoFrame(video);
  try {
    const [image, asRgba] = [new ImageData(frame.visibleRect.width, frame.visibleRect.height), { format: "RGBA" }];
    if (frame.rotation !== 0 || frame.flip || frame.allocationSize(asRgba) !== image.data.length) return null;
    await frame.copyTo(image.data, asRgba);
    return await createImageBitmap(image);
  } finally {
    frame.close();
  }
}

/** Judged on the whole picture, so that it does not depend on the learner's skin. */
function lightOf(pixels) {
  let [sum, squares, glaring] = [0, 0, 0];
  for (let at = 0; at < pixels.length; at++) {
    sum += pixels[at];
    squares += pixels[at] ** 2;
    glaring += pixels[at] >= GLARE_LEVEL;
  }
  const mean = sum / pixels.length;
  if (squares / pixels.length - mean ** 2 < COVERED_DEVIATION ** 2) return "covered";
  if (mean < DARK_MEAN) return "dark";
  return glaring > GLARE_SHARE * pixels.length ? "glare" : "good";
}
