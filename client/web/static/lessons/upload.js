// Uploads a file in chunks, retrying through outages and resuming an earlier attempt.

import { ApiError } from "./client.js";
import { sleep } from "./dom.js";

const MIN_CHUNK_BYTES = 64 * 1024;
const INITIAL_CHUNK_BYTES = 256 * 1024;
// The chunk size doubles after a request faster than this, and halves after a failure.
const FAST_CHUNK_MS = 5000;
const REQUEST_TIMEOUT_MS = 90_000;
const RETRY_DELAY_MS = 3000;
const MAX_CONSECUTIVE_FAILURES = 100;

/**
 * @param {import("./client.js").ApiClient} api
 * @param {File} file
 * @param {object} options
 * @param {number} options.activityId
 * @param {string} options.kind
 * @param {boolean} options.replace
 * @param {AbortSignal} options.signal Cancels the upload and deletes its received part.
 * @param {(phase: "uploading" | "checking" | "retrying", fraction?: number) => void} options.onProgress
 */
export async function uploadFile(api, file, { activityId, kind, replace, signal, onProgress }) {
  const requestOptions = { signal, timeoutMs: REQUEST_TIMEOUT_MS };
  let chunkBytes = INITIAL_CHUNK_BYTES;

  /** @param {() => Promise<any>} sendRequest */
  async function sendWithRetries(sendRequest) {
    for (let failureCount = 1; ; failureCount++) {
      try {
        return await sendRequest();
      } catch (error) {
        const isTransient = error instanceof ApiError && error.code === "unreachable";
        if (!isTransient || failureCount === MAX_CONSECUTIVE_FAILURES) throw error;
        chunkBytes = Math.max(MIN_CHUNK_BYTES, chunkBytes / 2);
        onProgress("retrying");
        await sleep(RETRY_DELAY_MS);
      }
    }
  }

  const metadata = { kind, replace, name: file.name, size_bytes: file.size, fingerprint: String(file.lastModified) };
  const upload = await sendWithRetries(() => api.post(`activities/${activityId}/uploads/`, metadata, requestOptions));
  const path = `uploads/${upload.id}/`;
  try {
    for (let offset = upload.received_bytes; offset < file.size; ) {
      onProgress("uploading", offset / file.size);
      const startedAtMs = performance.now();
      offset += await sendWithRetries(async () => {
        // Reading first makes a changed or deleted file an error of its own, which is not retried.
        const body = await file.slice(offset, offset + chunkBytes).arrayBuffer();
        const headers = { "Content-Type": "application/octet-stream" };
        await api.request(`${path}?offset=${offset}`, { ...requestOptions, method: "PUT", headers, body });
        return body.byteLength;
      });
      if (performance.now() - startedAtMs < FAST_CHUNK_MS) {
        chunkBytes = Math.min(upload.max_chunk_bytes, chunkBytes * 2);
      }
    }
    for (let progress = 0; progress < 1; ) {
      onProgress("checking", progress);
      ({ progress } = await sendWithRetries(() => api.post(`${path}complete/`, {}, requestOptions)));
    }
  } catch (error) {
    if (signal.aborted) await api.request(path, { method: "DELETE" }).catch(() => null);
    throw error;
  }
}
