/** Something that the learner must be told. The page holds the words for each code. */
export class Problem extends Error {
  constructor(code, retryAfterMs = 0) {
    super(code);
    Object.assign(this, { code, retryAfterMs });
  }
}
