import { sleep } from "./clock.js";
import { Frame } from "./frame.js";
import { Problem } from "./problem.js";

const WANTED = { width: 640, height: 480, frameRate: 15 };
const CAUSES = {
  NotAllowedError: "refused",
  SecurityError: "refused",
  NotFoundError: "no_camera",
  OverconstrainedError: "no_camera",
};
const [POLL_MS, POLLS_UNTIL_FROZEN] = [40, 75];
// A camera's first frames are often black while it sets its exposure.
const [WARM_UP_MS, LONGEST_WARM_UP_STEPS] = [600, 5];

/** Firefox has no permissions policy API, but lists no camera in a frame that lacks allow="camera". */
async function isBlockedByFrame() {
  if (self === top || document.permissionsPolicy || document.featurePolicy) return false;
  const devices = await navigator.mediaDevices.enumerateDevices();
  return !devices.some(({ kind }) => kind === "videoinput");
}

/** An open camera, shown in a video element. */
export class Camera {
  static requireAllowed() {
    if (!isSecureContext) throw new Problem("insecure");
    // A frame without permission fails with the same error as a refusal, so ask first.
    if ((document.permissionsPolicy ?? document.featurePolicy)?.allowsFeature("camera") === false) {
      throw new Problem("blocked");
    }
  }

  static async isGranted() {
    const permission = await navigator.permissions?.query({ name: "camera" }).catch(() => null);
    return permission?.state === "granted";
  }

  /** The chosen camera, or any other if that one is not plugged in. */
  static async open(video, deviceId) {
    const which = deviceId ? { deviceId: { exact: deviceId } } : { facingMode: "user" };
    try {
      return new Camera(video, await navigator.mediaDevices.getUserMedia({ video: { ...WANTED, ...which } }));
    } catch (error) {
      const cause = CAUSES[error.name] ?? "busy";
      if (cause === "no_camera" && deviceId) return Camera.open(video, null);
      throw new Problem(cause === "refused" && (await isBlockedByFrame()) ? "blocked" : cause);
    }
  }

  constructor(video, stream) {
    Object.assign(this, { video, stream });
    [this.track] = stream.getVideoTracks();
    this.id = this.track.getSettings().deviceId;
  }

  /** Shows the camera, and waits until it gives a picture or the lens must be covered. */
  async warmUp() {
    if (this.video.srcObject !== this.stream) this.video.srcObject = this.stream;
    for (let step = 0; step < LONGEST_WARM_UP_STEPS; step++) {
      await sleep(WARM_UP_MS);
      if ((await this.frame()).light !== "covered") return;
    }
  }

  /** A frame that the camera made after this call, so never a frozen one. */
  async frame() {
    const [countBefore, before] = [this.#count(), this.#count() ? null : await this.#current()];
    for (let poll = 0; poll < POLLS_UNTIL_FROZEN; poll++) {
      if (this.track.readyState === "ended") throw new Problem("camera_lost");
      if (this.video.paused) this.video.play().catch(() => {});
      await sleep(POLL_MS);
      if (this.track.muted || (countBefore && this.#count() === countBefore)) continue;
      const frame = await this.#current();
      // Where a browser counts no frames, a sensor's noise tells a new one from the last.
      if (frame && (this.#count() || frame.light === "covered" || (before && !frame.equals(before)))) return frame;
    }
    throw new Problem("frozen");
  }

  close() {
    this.track.stop();
    if (this.video.srcObject === this.stream) this.video.srcObject = null;
  }

  #count() {
    return this.video.getVideoPlaybackQuality().totalVideoFrames;
  }

  #current() {
    const { videoWidth, readyState, HAVE_CURRENT_DATA } = this.video;
    return videoWidth && readyState >= HAVE_CURRENT_DATA ? Frame.of(this.video) : null;
  }
}
