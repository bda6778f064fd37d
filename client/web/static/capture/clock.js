const LONGEST_BACK_OFF_MS = 15_000;
const CLOCKS_AGREE_MS = 5000;

const worker = new Worker(new URL("clock-worker.js", import.meta.url));
const sleepers = new Map();
let nextId = 0;
worker.onmessage = ({ data: id }) => {
  sleepers.get(id)();
  sleepers.delete(id);
};

export function sleep(ms) {
  return new Promise((resolve) => {
    sleepers.set(nextId, resolve);
    worker.postMessage({ id: nextId++, ms });
  });
}

/** Random, so that a class does not return to a restarted server all at once. */
export function backOff(failures, { retryAfterMs }, maxBackoffMs = LONGEST_BACK_OFF_MS) {
  const ceiling = Math.min(maxBackoffMs, 1000 * 2 ** failures);
  return sleep(retryAfterMs + ceiling * (0.25 + 0.75 * Math.random()));
}

/** A time by two clocks. The wall clock can be set, and the steady one may stop in sleep. */
export class Moment {
  wall = Date.now();
  steady = performance.now();

  /** Milliseconds ago. Null if the wall clock has leapt ahead, since either clock may be right. */
  age() {
    const age = performance.now() - this.steady;
    return Date.now() - this.wall - age > CLOCKS_AGREE_MS ? null : age;
  }
}
