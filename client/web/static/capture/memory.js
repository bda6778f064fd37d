// What this browser remembers for the learner. A frame may be refused storage, and then forgets.

export function recall(name) {
  try {
    return localStorage.getItem(`lms-fer-${name}`);
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`lms-fer-${name}`, value);
  } catch {}
}

const MAX_SAVED_REQUEST_AGE_MS = 24 * 3600_000;

function loadSavedRequests() {
  return JSON.parse(recall("requests") ?? "[]");
}

/** Stores a session end or self-report, `{ person, path, json, createdAt }`, for the next page. Never an image. */
export function saveRequest(request) {
  remember("requests", JSON.stringify([...loadSavedRequests(), request]));
}

/** Sends the saved requests of `person`, and deletes expired requests of any user. */
export async function sendSavedRequests(api, person) {
  for (const request of loadSavedRequests()) {
    const ageMs = Math.max(0, Date.now() - request.createdAt);
    if (ageMs < MAX_SAVED_REQUEST_AGE_MS) {
      if (request.person !== person) continue;
      const body = { ...request.json, age_seconds: ageMs / 1000 };
      const { code } = await api.post(request.path, body).catch((error) => error);
      if (["unreachable", "signed_out"].includes(code)) continue;
    }
    const remainingRequests = loadSavedRequests().filter((other) => JSON.stringify(other) !== JSON.stringify(request));
    remember("requests", JSON.stringify(remainingRequests));
  }
}
