import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */
/** @import { MockResponse } from "./shared-cases.js" */

export const INTERVAL_SECONDS = 7;
/** @type {MockResponse} */
const ACCEPTED_RESPONSE = { status: 202, json: { interval_seconds: INTERVAL_SECONDS } };

/**
 * Starts an HTTP server that sends `responses` in order, then accepts every request.
 * `sessionEnded` resolves with the body of the first end-of-session request, in an array.
 *
 * @param {TestContext} context The test at whose end the server is closed.
 * @param {(MockResponse | null)[]} responses
 * @param {string[]} [analysisSettings] The successive values of `analysis` in responses to `client/`.
 * @returns {Promise<{url: string, acceptedSeqs: number[], sessionEnded: Promise<{reason?: string}[]>}>}
 */
export async function startMockServer(context, responses, analysisSettings = []) {
  const scriptedSettings = analysisSettings.values();
  const scriptedResponses = responses.values();
  /** @type {number[]} */
  const acceptedSeqs = [];
  const server = createServer(async (request, response) => {
    const requestBody = await text(request);
    const { pathname, searchParams } = new URL(request.url ?? "", "http://127.0.0.1");
    if (pathname.endsWith("/client/")) {
      response.end(JSON.stringify({ analysis: scriptedSettings.next().value ?? "server" }));
      return;
    }
    if (pathname.endsWith("/image-permission/")) {
      response.writeHead(204).end();
      return;
    }
    if (pathname.endsWith("/end/")) server.emit("sessionEnded", JSON.parse(requestBody));
    const { value: mockResponse = ACCEPTED_RESPONSE } = scriptedResponses.next();
    if (mockResponse === null) {
      response.destroy();
      return;
    }
    if (mockResponse === ACCEPTED_RESPONSE) acceptedSeqs.push(...searchParams.getAll("seq").map(Number));
    response.writeHead(mockResponse.status, mockResponse.headers);
    response.end(mockResponse.text ?? JSON.stringify(mockResponse.json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close());
  const { port } = /** @type {AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}/`, acceptedSeqs, sessionEnded: once(server, "sessionEnded") };
}
