import { recall, remember } from "./memory.js";

/** The camera picker. A browser names its cameras only once it has been allowed to use one. */
export function connectPicker(label, capture) {
  const select = label.querySelector("select");
  let shown = null;

  async function list() {
    const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
    const cameras = devices.filter(({ kind, deviceId }) => kind === "videoinput" && deviceId);
    const inUse = capture.camera?.id ?? capture.preferredCamera;
    const option = ({ label, deviceId }, at) => new Option(label || at + 1, deviceId, false, deviceId === inUse);
    select.replaceChildren(...cameras.map(option));
    label.hidden = cameras.length < 2;
  }

  capture.preferredCamera = recall("camera");
  select.addEventListener("change", () => {
    remember("camera", select.value);
    capture.useCamera(select.value);
  });
  capture.addEventListener("change", () => {
    // A busy camera is when another is most wanted, and the first time that they have names.
    const now = capture.camera ?? capture.problem;
    if (now !== shown) list();
    shown = now;
  });
  navigator.mediaDevices?.addEventListener("devicechange", list);
  list();
}
