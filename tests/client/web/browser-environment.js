// Defines the browser globals that the capture modules use, and imports those modules.

export const CAPTURE_DIRECTORY = new URL("../../../client/web/static/capture/", import.meta.url);

/**
 * The delay of each timer that clock.js has requested, in milliseconds.
 *
 * @type {number[]}
 */
export const timerDelaysMs = [];

/** Replaces clock-worker.js: it records each delay and fires the timer immediately. */
class FakeClockWorker {
  /** @type {((event: {data: number}) => void) | null} */
  onmessage = null;

  /** @param {{id: number, ms: number}} timer */
  postMessage({ id, ms }) {
    timerDelaysMs.push(ms);
    setImmediate(() => this.onmessage?.({ data: id }));
  }
}

Object.assign(globalThis, {
  Worker: FakeClockWorker,
  // An open BroadcastChannel would stop the Node.js process from exiting.
  BroadcastChannel: class {
    postMessage() {}
  },
  addEventListener() {},
  document: { cookie: "", createElement: () => ({ getContext() {} }) },
});

/**
 * Imports a capture module. The import is dynamic because the globals must be defined first.
 *
 * @param {string} fileName
 * @returns {Promise<any>} The module's exports, which have no type declarations.
 */
export function importCaptureModule(fileName) {
  return import(new URL(fileName, CAPTURE_DIRECTORY).href);
}
