import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { CAPTURE_DIRECTORY } from "./browser-environment.js";

const MAX_COMPRESSED_BYTES = 30_000;

test("capture scripts total under 30 KB compressed", () => {
  const totalBytes = readdirSync(CAPTURE_DIRECTORY)
    .map((fileName) => gzipSync(readFileSync(new URL(fileName, CAPTURE_DIRECTORY))).length)
    .reduce((sum, byteCount) => sum + byteCount);
  assert.ok(totalBytes < MAX_COMPRESSED_BYTES, `${totalBytes} bytes; the maximum is ${MAX_COMPRESSED_BYTES}`);
});
