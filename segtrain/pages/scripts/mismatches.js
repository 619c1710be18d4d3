// Goes through the places where the transcript and the audio disagree, and accepts or dismisses the selected one.
import { moveEdge } from "edges";
import { tell } from "notices";
import { extentOf, isOpenStretch } from "selection";
import { textOf } from "transcript";

export class Mismatches {
  /** Gets what to say about a change that was made. */
  onSettled = () => {};

  #isGoing = false;
  /** The utterance and time of the last one that was settled, from which to go on. */
  #settled = null;

  /** `open(row)` shows another utterance, if the present one may be left. */
  constructor({ desk, listing, transcript, aligner, open }) {
    Object.assign(this, { desk, listing, transcript, aligner, open, store: desk.store });
  }

  /** To the next one if `step` is 1, or the previous if it is -1. It follows the list, and goes round at its end. */
  async go(step) {
    if (this.#isGoing) return;
    this.#isGoing = true;
    try {
      await this.#go(step);
    } finally {
      this.#isGoing = false;
    }
  }

  async #go(step) {
    const { desk, store } = this;
    if (!(await store.mayLeave())) return;
    await store.saved();
    if (store.refusal || this.transcript.isTyped) return;
    const beside = this.#beside(step);
    if (beside) return this.#show(beside);
    for (const row of this.listing.othersInTurn(step).filter((row) => row.mismatchCount)) {
      await this.open(row);
      if (store.utterance.id !== row.id) return;
      if (desk.utterance.mismatches.length) return this.#show(desk.utterance.mismatches.at(step > 0 ? 0 : -1));
    }
    if (desk.utterance.mismatches.length) return this.#show(desk.utterance.mismatches.at(step > 0 ? 0 : -1));
    tell("No mismatch is left in the list.");
  }

  /** Within the open utterance. */
  #beside(step) {
    const { utterance, selection, mismatch } = this.desk;
    const { mismatches } = utterance;
    if (selection?.mismatch) return mismatches[mismatches.indexOf(mismatch) + step];
    const settledTime = this.#settled?.id === utterance.id ? this.#settled.time : -step * Infinity;
    const time = extentOf(selection, utterance)?.start ?? settledTime;
    return step > 0 ? mismatches.find(({ end }) => time <= end) : mismatches.findLast(({ start }) => start <= time);
  }

  /** It takes the keys from any field, so that Space plays. */
  #show(mismatch) {
    if (document.activeElement.matches("input, select, textarea")) document.activeElement.blur();
    this.desk.selectMismatch(mismatch);
  }

  /** The model is right. Typing opens without any wait, so that no letter that follows is taken for a command. */
  accept() {
    const mismatch = this.#toSettle();
    if (mismatch?.kind === "unsaid") this.#delete(mismatch);
    else if (mismatch) this.transcript.typeAt(mismatch);
  }

  /** The transcript is right. */
  async dismiss() {
    const { desk, store } = this;
    const mismatch = this.#toSettle();
    if (!mismatch) return;
    if (mismatch.kind !== "unwritten") return this.#time(mismatch);
    const dismissals = [...store.utterance.dismissals, { start: mismatch.start, end: mismatch.end }];
    desk.selection = null;
    store.change(isOpenStretch(store.utterance) ? { checked: true } : { dismissals });
    this.onSettled("That sound needs no transcript.");
  }

  /** The selected one, unless something has to end first. */
  #toSettle() {
    const { mismatch, utterance } = this.desk;
    if (this.#isGoing || this.aligner.isBusy) throw new Error("The last step has not ended yet. Try again.");
    if (this.store.refusal) throw new Error("An earlier change is not saved. Answer the message at the top first.");
    if (!this.transcript.isAllSaved()) return null;
    if (!mismatch) throw new Error("Go to a mismatch first: press F3, or click on one.");
    this.#settled = { id: utterance.id, time: mismatch.start };
    return mismatch;
  }

  /** Where the words touched both neighbours, those now share an edge. */
  #delete({ first, stop, label }) {
    const { utterance } = this.store;
    const { words, units } = utterance;
    const rest = { words: words.toSpliced(first, stop - first), units };
    const isJoin = words[first - 1]?.end === words[first].start && words[stop - 1].end === words[stop]?.start;
    this.desk.selection = null;
    this.store.change(
      isJoin ? moveEdge({ ...utterance, ...rest }, "words", 2 * first, words[first].start, true) : rest,
    );
    this.onSettled(`“${label}” is deleted.`);
  }

  /** The words are said after all. They are selected afterwards, so that Space plays them. */
  #time(mismatch) {
    const { desk, store, aligner } = this;
    return aligner.inTurn(async () => {
      const { arrivals } = store;
      const { words, units } = await aligner.retimed(textOf(store.utterance.words), { mismatch });
      const { first, stop, label } = mismatch;
      const range = { start: words[first].start, end: words[stop - 1].end };
      desk.selection = stop - first > 1 ? range : { tier: "words", index: first };
      store.changeSince(arrivals, { words, units });
      if (store.refusal) return;
      this.onSettled(`“${label}” is said, from ${range.start.toFixed(2)} to ${range.end.toFixed(2)} s.`);
    });
  }
}
