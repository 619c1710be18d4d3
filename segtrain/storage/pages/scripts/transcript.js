// The field in which an utterance's words are fixed, or those of a gap are typed.
import { find } from "dom";
import { tell, telling } from "notices";
import { spanOf } from "selection";

export const textOf = (words) => words.map((word) => word.label).join(" ");

export class Transcript {
  #field = find("#transcript");
  #shown = "";

  constructor(desk) {
    this.desk = desk;
    this.#field.addEventListener("focus", () => this.update());
    this.#field.addEventListener("keydown", (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") telling(() => this.#submit())();
      else this.#leave();
    });
  }

  get isTyped() {
    return this.#field.value !== this.#shown;
  }

  /** What has been typed stays. */
  update() {
    if (this.isTyped || !this.desk.utterance) return;
    this.isForGap = this.desk.hasGapSelected && document.activeElement === this.#field;
    this.#field.value = this.isForGap ? "" : textOf(this.desk.utterance.words);
    this.#shown = this.#field.value;
    this.#field.placeholder = this.isForGap ? "Type what is said in the selection" : "Type what is said";
  }

  /** With the selected word marked, so that typing replaces it. */
  focus() {
    const { selection, utterance } = this.desk;
    this.#field.focus();
    if (selection?.tier !== "words" || this.isTyped) return;
    const word = spanOf(selection, utterance);
    const end = textOf(utterance.words.slice(0, utterance.words.indexOf(word) + 1)).length;
    this.#field.setSelectionRange(end - word.label.length, end);
  }

  /** Whether something else may be opened. */
  mayLeave() {
    if (!this.isTyped) return true;
    this.#field.focus();
    tell("The transcript is not saved yet: Enter aligns it, and Esc takes your typing back.");
    return false;
  }

  async #submit() {
    const { desk } = this;
    if (desk.isRealigning) return;
    const text = this.#field.value;
    if (this.isTyped && this.isForGap) {
      if (!desk.hasGapSelected) throw new Error("Select the stretch in which these words are said.");
      await desk.insert(text);
    } else if (this.isTyped) {
      await desk.retype(text);
    }
    this.#leave();
  }

  #leave() {
    this.#field.value = this.#shown;
    this.#field.blur();
    this.update();
  }
}
