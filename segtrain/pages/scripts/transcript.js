// The field in which an utterance's words are fixed, or those of a gap are typed.
// It keeps the focus after Enter, so that further typing is never taken for commands. Esc leaves it.
import { find, isComposing } from "dom";
import { nameOf } from "keys";
import { tell, telling } from "notices";
import { isGap, isOpenStretch, spanOf, stillOpen } from "selection";

export const textOf = (words) => words.map((word) => word.label).join(" ");
const isSameText = (one, other) => one.trim().replace(/\s+/g, " ") === other.trim().replace(/\s+/g, " ");

export class Transcript {
  onChange = () => {};
  /** More keys that work in the field, each with its action. */
  actions = { Enter: () => this.submit(), Esc: () => this.#leave() };

  #field = find("#transcript");
  /** What the typing began on: the field's `text`, the store's `arrivals`, and the `gap` that it is for, if any. */
  #begun = { text: "", arrivals: 0, gap: null };
  /** Where Esc last left the field. Keys are commands there, whatever the field holds. */
  #left = null;
  /** The unwritten speech at which typing was last opened. */
  #mismatch = null;

  constructor(desk, aligner) {
    this.desk = desk;
    this.aligner = aligner;
    this.#field.addEventListener("focus", () => {
      this.#left = null;
      this.update();
    });
    this.#field.addEventListener("blur", () => this.update());
    this.#field.addEventListener("input", () => {
      this.#widenGap();
      this.onChange();
    });
    this.#field.addEventListener("keydown", (event) => {
      const action = this.actions[nameOf(event).replace("Shift+Enter", "Enter")];
      if (!action || isComposing(event)) return;
      event.preventDefault();
      if (!event.repeat) telling(action)();
    });
  }

  get isTyped() {
    return !isSameText(this.#field.value, this.#begun.text);
  }

  get #hasFocus() {
    return document.activeElement === this.#field;
  }

  /** Takes the focus for a key that is pressed outside the field, if that can only be meant as text. */
  claims(event, isCommand) {
    const { utterance, selection, mismatch } = this.desk;
    const hasLeft = this.#left?.id === utterance.id && this.#left.selection === selection;
    if (hasLeft || event.ctrlKey || event.metaKey) return false;
    if (!/^(.|Backspace|Dead|Process)$/u.test(event.key)) return false;
    const mayBeginText = !isCommand || /\p{L}/u.test(event.key);
    const isForNewWords = !utterance.words.length || (utterance.isStretch && isGap(selection, utterance));
    if (!this.isTyped && !((isForNewWords || mismatch) && mayBeginText)) return false;
    if (mismatch && !this.isTyped) this.typeAt(mismatch);
    else this.#field.focus();
    return true;
  }

  /** Shows the utterance's words, unless something has been typed. */
  update() {
    const { utterance, selection, store } = this.desk;
    if (!utterance) return;
    if (!this.isTyped) {
      const gap = this.#hasFocus && isGap(selection, utterance) ? selection : null;
      this.#begun = { text: gap ? "" : textOf(utterance.words), arrivals: store.arrivals, gap };
      const { value } = this.#field;
      if (!this.#hasFocus || !isSameText(value, this.#begun.text)) this.#field.value = this.#begun.text;
    }
    this.#describe();
  }

  #describe() {
    const { gap } = this.#begun;
    const place = gap ? `from ${gap.start.toFixed(2)} to ${gap.end.toFixed(2)} s` : "here";
    this.#field.placeholder = `Type what is said ${place}`;
    find("#transcript-label").textContent = gap ? `New words ${place}` : "Transcript";
    this.desk.showTypingGap(gap);
  }

  /** One who listens to a gap piece by piece, and types on, means all of those pieces. */
  #widenGap() {
    const { selection, utterance } = this.desk;
    const { gap } = this.#begun;
    if (!gap || !isGap(selection, utterance)) return;
    const both = { start: Math.min(gap.start, selection.start), end: Math.max(gap.end, selection.end) };
    if (isGap(both, utterance)) this.#begun.gap = both;
    this.#describe();
  }

  /** For Enter outside the field. The selected word is marked, so that typing replaces it. */
  enter() {
    const { selection, utterance, mismatch } = this.desk;
    this.#field.focus();
    if (this.isTyped) return this.submit();
    if (mismatch) return this.typeAt(mismatch);
    if (selection?.tier !== "words") return;
    const word = spanOf(selection, utterance);
    const end = textOf(utterance.words.slice(0, utterance.words.indexOf(word) + 1)).length;
    this.#field.setSelectionRange(end - word.label.length, end);
  }

  /** Puts the caret where unwritten speech belongs, between two spaces. Typing replaces the mismatch's own words. */
  typeAt(mismatch) {
    const field = this.#field;
    const { words } = this.desk.utterance;
    const { kind, first, stop } = mismatch;
    field.focus();
    field.value = textOf(words.slice(first, stop));
    field.select();
    this.#surround(words.slice(0, first), words.slice(stop));
    this.#mismatch = kind === "unsaid" ? null : mismatch;
  }

  /** Waits for text that is being aligned, and resolves to whether no typing is left unsaved. */
  async mayLeave() {
    await this.aligner.idle();
    return this.isAllSaved();
  }

  /** If not, it says so, and returns to the typing. */
  isAllSaved() {
    if (!this.isTyped) return true;
    this.#field.focus();
    tell("The transcript is not saved yet: Enter aligns it, and Esc takes your typing back.");
    return false;
  }

  submit() {
    return this.aligner.inTurn(() => this.isTyped && this.#send());
  }

  async #send() {
    const { desk, aligner } = this;
    const field = this.#field;
    if (this.#begun.gap) await this.#goToStretchAt(this.#begun.gap);
    const { arrivals, gap } = this.#begun;
    const sent = field.value;
    const mismatch = isOpenStretch(desk.utterance) ? null : stillOpen(this.#mismatch, desk.utterance);
    const timed = gap ? await aligner.inserted(sent, gap) : { changes: await aligner.retimed(sent, { mismatch }) };
    const { changes } = timed;

    const text = textOf(changes.words);
    const hasGoneOn = field.value !== sent;
    if (gap) this.#surround(timed.before, timed.after);
    if (!hasGoneOn && !isSameText(field.value, text)) field.value = text;
    this.#begun = { text, arrivals: desk.store.arrivals, gap: null };

    // Words in a stretch that was dismissed are not checked yet.
    const ofStretch = isOpenStretch(desk.utterance) && { checked: false, speaker: desk.utterance.speaker };
    desk.selection = null;
    desk.store.changeSince(arrivals, { ...ofStretch, ...changes });
  }

  /** Words that are said in an untranscribed stretch become a line of their own, whichever item was open. */
  async #goToStretchAt({ start, end }) {
    const { desk } = this;
    const { id, speaker, stretches } = desk.utterance;
    const middle = (start + end) / 2;
    const stretch = stretches.find((one) => one.start < middle && middle < one.end && one.id !== id);
    if (!stretch || !(await desk.store.open(stretch.id, () => true))) return;
    desk.speakerToBe = speaker;
    this.#begun.arrivals = desk.store.arrivals;
  }

  /** Makes the field's words part of the whole transcript, and leaves the caret where it is among them. */
  #surround(before, after) {
    const field = this.#field;
    const { selectionStart, selectionEnd } = field;
    const head = before.length ? `${textOf(before)} ` : "";
    const tail = after.length ? ` ${textOf(after)}` : "";
    field.value = head + field.value + tail;
    field.setSelectionRange(head.length + selectionStart, head.length + selectionEnd);
  }

  /** Text that is being aligned has been entered, so it stays. */
  #leave() {
    const field = this.#field;
    if (this.isTyped && !this.aligner.isBusy) {
      const [typed, begun] = [field.value, this.#begun];
      const bringBack = async () => {
        if (!(await this.mayLeave())) return;
        field.focus();
        [field.value, this.#begun] = [typed, begun];
        tell("");
        this.onChange();
      };
      field.value = begun.text;
      tell("Your typing is taken back.", { "Bring it back": bringBack });
    }
    this.#left = { id: this.desk.utterance?.id, selection: this.desk.selection };
    field.blur();
    this.onChange();
  }
}
