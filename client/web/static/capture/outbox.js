import { backOff, Moment } from "./clock.js";
import { ImagePermission } from "./image-permission.js";
import { saveRequest } from "./memory.js";
import { Problem } from "./problem.js";

const MOST_WAITING = 120;
// The server takes nothing older.
const OLDEST_MS = 3600_000;
// Without Retry-After, retries are frequent, so that the queue drains soon after an outage ends.
const MAX_OUTAGE_BACKOFF_MS = 3000;

/**
 * What waits in memory to reach the server, oldest first: snapshots, self-reports and the ends of sessions.
 * `report(session, problem)` follows each try, with null for one that worked.
 */
export class Outbox {
  /** Snapshots that were given up. Their numbers are skipped, so the server shows a gap. */
  missed = 0;
  #waiting = [];
  #inFlight = null;
  #sending = false;
  #sendLoop = null;
  #imagePermission;

  constructor(api, report, person) {
    Object.assign(this, { api, report, person });
    this.#imagePermission = new ImagePermission(api);
  }

  /** True if snapshots or self-reports are queued, other than one whose first attempt is in flight. */
  get hasBacklog() {
    return this.#waiting.some((item) => item.route !== "end" && (item !== this.#inFlight || item.hasFailed));
  }

  /** `route` is "snapshots" for an image, and "outputs" for what the device made of one. */
  add(session, { route, body }, moment, position) {
    this.#push({ session, route, body, moment, position, seq: session.nextSeq++ });
    const snapshots = this.#waiting.filter((item) => item.body);
    if (snapshots.length > MOST_WAITING) this.discard((item) => item === snapshots[0]);
  }

  /** `reason` is "paused", "fault", or null if the learner left. */
  end(session, reason = null) {
    // After a system suspend, the session ends at the time of the suspend.
    const moment = session.lastActiveMoment ?? new Moment();
    this.#push({ session, route: "end", json: reason ? { reason } : {}, moment });
  }

  addSelfReport(session, feeling) {
    this.#push({ session, route: "self-report", json: { feeling }, moment: new Moment() });
  }

  async waitUntilEmpty() {
    await this.#sendLoop;
  }

  /** Empties the queue: snapshots are dropped, and other requests are sent with keepalive and saved. */
  flush() {
    const sessionsWithGap = new Set(this.#waiting.filter((item) => item.body).map((item) => item.session));
    for (const item of this.#waiting.filter((item) => item.json)) {
      // The server lacks the last positions of a session with a backlog, so its end must not count as an exit.
      if (item.route === "end" && sessionsWithGap.has(item.session) && this.hasBacklog) item.json.reason ??= "fault";
      this.#saveItem(item);
      this.#postJson(item, { keepalive: true }).catch(() => {});
    }
    this.discard(() => true);
    this.#imagePermission.closeStream();
  }

  discard(unwanted) {
    // One that is on its way may yet arrive, so it is counted only when it fails.
    this.missed += this.#waiting.filter((item) => unwanted(item) && item.body && item !== this.#inFlight).length;
    this.#waiting = this.#waiting.filter((item) => !unwanted(item));
  }

  /** For when consent has ended: nothing is sent, and nothing is a gap. */
  clear(session = null) {
    this.#waiting = this.#waiting.filter((item) => session && item.session !== session);
  }

  #push(item) {
    this.#waiting.push(item);
    if (!this.#sending) this.#sendLoop = this.#sendAll();
  }

  async #sendAll() {
    this.#sending = true;
    for (let failures = 0; this.#waiting.length; ) {
      const item = (this.#inFlight = this.#waiting[0]);
      const problem = await this.#send(item).catch((error) => error);
      this.#inFlight = null;
      const isUnreachable = problem?.code === "unreachable";
      const again = isUnreachable && this.#waiting[0] === item;
      item.hasFailed = isUnreachable;
      if (problem || item.route === "end") this.#imagePermission.closeStream();
      if (problem?.code === "signed_out" && item.json) this.#saveItem(item);
      if (!again) this.#waiting = this.#waiting.filter((other) => other !== item);
      if (!again && problem && item.body && problem.code !== "no_consent") this.missed++;
      this.report(item.session, problem?.code ?? null);
      if (isUnreachable) await backOff(failures++, problem, problem.retryAfterMs ? undefined : MAX_OUTAGE_BACKOFF_MS);
      else failures = 0;
    }
    this.#sending = false;
  }

  #saveItem(item) {
    saveRequest({ person: this.person, path: getPath(item), json: item.json, createdAt: item.moment.wall });
  }

  #postJson(item, options) {
    const ageMs = item.moment.age() ?? Date.now() - item.moment.wall;
    return this.api.post(getPath(item), { ...item.json, age_seconds: ageMs / 1000 }, options);
  }

  async #send(item) {
    const { session, route, body, moment, position, seq } = item;
    if (!body) return void (await this.#postJson(item));
    if (route === "snapshots") {
      const errorCode = await this.#imagePermission.checkPolicy();
      if (errorCode) throw new Problem(errorCode);
      // The item can be discarded during the check, for example by a sign-out.
      if (!this.#waiting.includes(item)) return { code: "too_old" };
    }
    const age = moment.age();
    if (age === null || age > OLDEST_MS) return { code: "too_old" };
    // The server uses only the difference of these, so the wall clock may be wrong.
    const [captured_at, sent_at] = [0, age].map((ms) => new Date(moment.wall + ms).toISOString());
    const query = new URLSearchParams({ seq, captured_at, sent_at, ...(position != null && { position }) });
    const { interval_seconds } = await this.api.post(`${getPath(item)}?${query}`, body);
    // A 2xx response without interval_seconds is from a proxy, so the upload is retried.
    if (interval_seconds === undefined) throw new Problem("unreachable");
    session.interval = interval_seconds;
  }
}

function getPath({ session, route }) {
  return `sessions/${session.id}/${route}/`;
}
