import assert from "node:assert/strict";
import { test } from "node:test";

import { importCaptureModule } from "./browser-environment.js";
import { startMockServer } from "./mock-server.js";
import { errorCases } from "./shared-cases.js";

const { Api } = await importCaptureModule("api.js");

for (const testCase of errorCases) {
  test(`error response maps to error code: ${testCase.name}`, async (context) => {
    const server = await startMockServer(context, [testCase.response]);
    await assert.rejects(new Api(server.url, "csrf-token").post("sessions/", {}), {
      code: testCase.error,
      retryAfterMs: (testCase.retry_after_seconds ?? 0) * 1000,
    });
  });
}
