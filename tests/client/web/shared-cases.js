// Loads the test cases shared with the desktop client. ../README.md describes the format.

import { readFileSync } from "node:fs";

/**
 * @typedef {object} MockResponse
 * @property {number} status
 * @property {Record<string, string>} [headers]
 * @property {unknown} [json]
 * @property {string} [text]
 */

/**
 * @typedef {object} ErrorCase
 * @property {string} name
 * @property {string} [only]
 * @property {MockResponse | null} response
 * @property {string} error
 * @property {number} [retry_after_seconds]
 */

/**
 * @typedef {object} UploadCase
 * @property {string} name
 * @property {string} [only]
 * @property {(MockResponse | null)[]} responses
 * @property {string[]} [analysis_settings]
 * @property {number} snapshot_count
 * @property {number} [age_seconds]
 * @property {number} [clock_jump_seconds]
 * @property {number[]} accepted_seqs
 * @property {number} dropped_count
 * @property {string[]} [delivery_errors]
 * @property {string} [session_error]
 * @property {[number, number][]} [delay_ranges]
 */

/**
 * @typedef {object} SharedCases
 * @property {ErrorCase[]} errors
 * @property {UploadCase[]} uploads
 * @property {{name: string, only?: string, error: string | null, reason: string | null}[]} end_reasons
 * @property {{snapshot_count: number, dropped_count: number}} overflow
 */

/** @type {SharedCases} */
const cases = JSON.parse(readFileSync(new URL("../cases.json", import.meta.url), "utf8"));

/** @param {{only?: string}} testCase */
const isWebCase = ({ only = "web" }) => only === "web";

export const errorCases = cases.errors.filter(isWebCase);
export const uploadCases = cases.uploads.filter(isWebCase);
export const endReasonCases = cases.end_reasons.filter(isWebCase);
export const overflowCase = cases.overflow;
