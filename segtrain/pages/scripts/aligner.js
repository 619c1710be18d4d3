// Has the server time a text for the open utterance. Each result is a change for the store.
import * as api from "api";
import { tell } from "notices";

const byStart = (one, other) => one.start - other.start;
const placesOf = (words) => JSON.stringify(words.map(({ label, start, end }) => [label, start, end]));

export class Aligner {
  onChange = () => {};
  #jobs = 0;
  #last = Promise.resolve();

  constructor(store) {
    this.store = store;
  }

  get isBusy() {
    return this.#jobs > 0;
  }

  /** Resolves once every job has ended, well or badly. */
  async idle() {
    while (this.isBusy) await this.#last;
  }

  /** Runs a job after the earlier ones and their saving, so that it builds on their results. */
  inTurn(job) {
    this.#jobs++;
    this.onChange();
    const result = this.#last.then(() => this.store.saved()).then(job);
    const end = () => {
      this.#jobs--;
      this.onChange();
    };
    this.#last = result.then(end, end);
    return result;
  }

  /** For a new transcript of the whole utterance, inside a `range` or to settle a `mismatch`. */
  retimed(text, { range, mismatch }) {
    const { words, units } = this.store.utterance;
    return this.#timed({ text, words, units, range, mismatch });
  }

  /** For more words, which are said in a gap. It also gives the words `before` and `after` them. */
  async inserted(text, { start, end }) {
    const { words, units, speaker } = this.store.utterance;
    const before = words.filter((word) => word.start + word.end < start + end);
    const after = words.slice(before.length);
    const range = { start: Math.max(start, before.at(-1)?.end ?? 0), end: Math.min(end, after[0]?.start ?? end) };
    const timed = await this.#timed({ text, words: [], units: [], range });
    if (words.length && (timed.speaker ?? speaker) !== speaker) {
      throw new Error(
        `Words in a pause join the open line, which is ${speaker}'s. Open a line of ${timed.speaker} beside it for them.`,
      );
    }
    const joined = { words: [...before, ...timed.words, ...after], units: [...units, ...timed.units].sort(byStart) };
    return { changes: { ...timed, ...joined }, before, after };
  }

  async #timed(request) {
    const { store } = this;
    const { utterance: asked, arrivals } = store;
    tell("Aligning…");
    const { remark, ...timed } = await api.post("realign", { id: asked.id }, request);
    await store.saved();
    if (store.refusal) throw new Error("An earlier change is not saved. Answer the message at the top first.");
    if (store.arrivals === arrivals && placesOf(store.utterance.words) !== placesOf(asked.words)) {
      throw new Error("You changed the words while they were being aligned, so that result was not used.");
    }
    tell(remark);
    return timed;
  }
}
