import assert from "node:assert/strict";
import { test } from "node:test";

import { importCaptureModule, timerDelaysMs } from "./browser-environment.js";
import { INTERVAL_SECONDS, startMockServer } from "./mock-server.js";
import { endReasonCases, overflowCase, uploadCases } from "./shared-cases.js";

/** @import { TestContext } from "node:test" */
/** @import { UploadCase } from "./shared-cases.js" */

const { Api } = await importCaptureModule("api.js");
const { Capture } = await importCaptureModule("capture.js");
const { Moment } = await importCaptureModule("clock.js");

const TEST_OPTIONS = { timeout: 90_000 };

/**
 * Queues snapshots in a new session, and returns the results once the queue has processed them all.
 *
 * @param {TestContext} context
 * @param {Pick<UploadCase, "responses" | "analysis_settings" | "snapshot_count" | "age_seconds" | "clock_jump_seconds">} input
 */
async function uploadSnapshots(context, input) {
  const { responses, analysis_settings, snapshot_count, age_seconds = 0, clock_jump_seconds = 0 } = input;
  const server = await startMockServer(context, responses, analysis_settings);
  const capture = new Capture(null, new Api(server.url, "csrf-token"), {});
  const session = { id: "session-id", interval: 10, nextSeq: 0 };
  Object.assign(capture, { session, state: "capturing" });

  /** @type {Set<string>} */
  const deliveryErrors = new Set();
  /** @type {string | undefined} */
  let sessionError;
  capture.addEventListener("change", () => {
    if (capture.delivery) deliveryErrors.add(capture.delivery);
    if (!capture.problem) return;
    sessionError = capture.problem;
    // Cancel the automatic restart, which would open a camera.
    capture.stop();
  });

  timerDelaysMs.length = 0;
  const timestamp = new Moment();
  timestamp.wall -= (age_seconds + clock_jump_seconds) * 1000;
  timestamp.steady -= age_seconds * 1000;
  for (let index = 0; index < snapshot_count; index++) {
    capture.outbox.add(session, { route: "snapshots", body: new Uint8Array(1) }, timestamp, null);
  }
  // The queue is FIFO, so this request follows the last snapshot.
  capture.outbox.end(session);
  await server.sessionEnded;
  // `stop` queues a second end request, which would be retried forever once the server is closed.
  capture.outbox.clear();
  return {
    acceptedSeqs: server.acceptedSeqs,
    droppedCount: capture.outbox.missed,
    intervalSeconds: session.interval,
    retryDelays: timerDelaysMs.map((delayMs) => delayMs / 1000),
    deliveryErrors,
    sessionError,
  };
}

for (const testCase of uploadCases) {
  test(`upload queue matches shared case: ${testCase.name}`, TEST_OPTIONS, async (context) => {
    const result = await uploadSnapshots(context, testCase);
    assert.deepEqual(result.acceptedSeqs, testCase.accepted_seqs);
    assert.equal(result.droppedCount, testCase.dropped_count);
    assert.deepEqual(result.deliveryErrors, new Set(testCase.delivery_errors));
    assert.equal(result.sessionError, testCase.session_error);
    // After a session error, the timers also include the delay before capture restarts.
    if (testCase.session_error) return;

    const { retryDelays } = result;
    const delayRanges = testCase.delay_ranges ?? [];
    assert.equal(retryDelays.length, delayRanges.length);
    for (const [index, [minDelay, maxDelay]] of delayRanges.entries()) {
      const delay = Number(retryDelays[index]);
      assert.ok(minDelay <= delay && delay <= maxDelay, `delay ${delay} s is outside [${minDelay}, ${maxDelay}]`);
    }
    assert.equal(new Set(retryDelays).size, retryDelays.length, "the delays have no jitter");
  });
}

for (const { name, error, reason } of endReasonCases) {
  test(`session end has shared reason: ${name}`, TEST_OPTIONS, async (context) => {
    const server = await startMockServer(context, []);
    const capture = new Capture(null, new Api(server.url, "csrf-token"), {});
    Object.assign(capture, { session: { id: "session-id" }, state: "capturing" });
    capture.stop(error);
    const [endBody] = await server.sessionEnded;
    await capture.outbox.waitUntilEmpty();
    assert.equal(endBody?.reason ?? null, reason);
  });
}

test("overflow drops the oldest snapshots", TEST_OPTIONS, async (context) => {
  const { snapshot_count, dropped_count } = overflowCase;
  const result = await uploadSnapshots(context, { responses: [null], snapshot_count });
  assert.deepEqual(result.acceptedSeqs, [...Array(snapshot_count).keys()].slice(dropped_count));
  assert.equal(result.droppedCount, dropped_count);
});

test("accepted upload updates the session interval", TEST_OPTIONS, async (context) => {
  const result = await uploadSnapshots(context, { responses: [], snapshot_count: 1 });
  assert.equal(result.intervalSeconds, INTERVAL_SECONDS);
});
