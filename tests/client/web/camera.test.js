import assert from "node:assert/strict";
import { test } from "node:test";

import { importCaptureModule } from "./browser-environment.js";

const { Camera } = await importCaptureModule("camera.js");

// Firefox 153 has no permissions policy API, and rejects with NotAllowedError in both cases.
const FIREFOX_FRAME_CASES = [
  { name: "frame without allow=camera", devices: [], expectedCode: "blocked" },
  { name: "permission denied by the user", devices: [{ kind: "videoinput" }], expectedCode: "refused" },
];

for (const { name, devices, expectedCode } of FIREFOX_FRAME_CASES) {
  test(`camera error in a Firefox frame names its cause: ${name}`, async () => {
    const mediaDevices = {
      getUserMedia: () => Promise.reject(new DOMException("", "NotAllowedError")),
      enumerateDevices: async () => devices,
    };
    Object.assign(globalThis, { self: {}, top: {} });
    Object.assign(navigator, { mediaDevices });
    await assert.rejects(Camera.open(null, null), { code: expectedCode });
  });
}
