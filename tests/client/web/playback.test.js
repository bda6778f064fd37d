import assert from "node:assert/strict";
import { test } from "node:test";
import { PlaybackReporter } from "../../../client/web/static/lessons/playback.js";

/**
 * Returns a reporter on a mock clock, and the spans that a mock server stored from it.
 * @param {import("node:test").TestContext} context
 */
function createReporter(context) {
  let nowMs = 1;
  context.mock.method(performance, "now", () => nowMs);
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const server = { errorCode: "", spans: new Map() };
  const post = async (/** @type {string} */ _path, /** @type {any} */ body) => {
    if (server.errorCode) throw Object.assign(new Error(), { code: server.errorCode });
    for (const span of body.spans) server.spans.set(span.key, [span.start_seconds, span.end_seconds]);
  };
  const reporter = new PlaybackReporter({ post }, 1);
  /** Adds `positions` as samples one second apart, then uploads. */
  const play = (/** @type {(number | null)[]} */ ...positions) => {
    for (const position of positions) {
      nowMs += 1000;
      reporter.addSample(position);
    }
    return reporter.flush();
  };
  return { server, play, getSpans: () => [...server.spans.values()].map((span) => span.join("-")) };
}

test("a seek starts a span, and a pause, a gap or double speed does not", async (context) => {
  const { play, getSpans } = createReporter(context);
  await play(0, 1, 2, 2, 2, null, null, 5, 7, 9);
  await play(11, 300, 60, 61, 20, 21);
  assert.deepEqual(getSpans(), ["0-11", "60-61", "20-21"]);
});

test("spans from an outage are sent after it", async (context) => {
  const { server, play, getSpans } = createReporter(context);
  server.errorCode = "unreachable";
  await play(0, 1, 50, 51);
  server.errorCode = "";
  await play();
  assert.deepEqual(getSpans(), ["0-1", "50-51"]);
});

test("playback from before a consent is never sent after it", async (context) => {
  const { server, play, getSpans } = createReporter(context);
  server.errorCode = "no_consent";
  await play(0, 1, 2);
  server.errorCode = "";
  await play(3, 4);
  assert.deepEqual(getSpans(), ["3-4"]);
});
