// The field that gives the open line to another speaker, who may be new.
import { element, find, isComposing } from "dom";
import { tell } from "notices";
import { isOpenStretch } from "selection";

export class Speaker {
  #field = find("#speaker");
  #arrivals = 0;

  constructor(desk) {
    this.desk = desk;
    // A browser suggests only the names that match the field, so it is emptied to show them all.
    this.#field.addEventListener("focus", () => {
      this.#field.value = "";
      this.#arrivals = desk.store.arrivals;
    });
    this.#field.addEventListener("change", () => this.#apply());
    this.#field.addEventListener("blur", () => this.update());
    this.#field.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !isComposing(event)) this.#field.value = "";
    });
  }

  get isTyped() {
    return ![this.desk.utterance?.speaker, ""].includes(this.#field.value.trim()) && this.#hasFocus;
  }

  get #hasFocus() {
    return document.activeElement === this.#field;
  }

  focus() {
    this.#field.focus();
  }

  update() {
    if (!this.desk.utterance) return;
    const { speaker, speakers } = this.desk.utterance;
    if (!this.isTyped && speaker !== this.#field.placeholder) this.#field.value = "";
    if (!this.#hasFocus) this.#field.value = speaker;
    this.#field.placeholder = speaker;
    find("#speakers").replaceChildren(...speakers.map((value) => element("option", { value })));
  }

  #apply() {
    const { desk } = this;
    const { store } = desk;
    const speaker = this.#field.value.trim();
    if (!speaker || !desk.utterance || speaker === desk.utterance.speaker) return;
    this.#field.placeholder = speaker;
    if (isOpenStretch(desk.utterance)) {
      desk.speakerToBe = speaker;
      tell(`What you type here will be a line of ${speaker}.`);
    } else if (store.refusal?.current) {
      tell("An earlier change is not saved. Answer the message at the top first.");
    } else if (store.refusal) {
      store.insist({ speaker }); // The last name may be what was refused.
    } else {
      store.changeSince(this.#arrivals, { speaker });
    }
  }
}
