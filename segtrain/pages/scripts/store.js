// The open utterance, its saving and the history of changes. A change shows at once, and is saved behind it.
import * as api from "api";

const contentOf = ({ words, units, checked, speaker, dismissals }) => ({ words, units, checked, speaker, dismissals });
const isSame = (one, other) => JSON.stringify(contentOf(one)) === JSON.stringify(contentOf(other));

export class Store {
  utterance = null;
  /** Why the last change is not saved. Nothing else can be opened or changed until that is settled. */
  refusal = null;
  /** Counts the versions that have come from elsewhere, and not from a change in this tab. */
  arrivals = 0;
  onChange = () => {};
  /** Resolves to whether the open utterance may be left. It is asked last, since a user may type meanwhile. */
  mayLeave = async () => true;

  #done = [];
  #undone = [];
  #versions = new Map();
  #hasUnsent = false;
  #saving = null;
  #wanted = null;

  get isSaved() {
    return !this.#saving && !this.refusal;
  }

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  /** Resolves once no change is on its way. */
  async saved() {
    while (this.#saving) await this.#saving;
  }

  /** Resolves to whether it is open now. A later call overtakes an earlier one. */
  async open(id, mayLeave = this.mayLeave) {
    this.#wanted = id;
    await this.#saving;
    if (this.refusal || this.#wanted !== id) return false;
    const before = this.utterance;
    const utterance = await api.get("utterance", { id });
    if (!(await mayLeave()) || this.#wanted !== id) return false;
    if (this.utterance !== before) return this.open(id, mayLeave);
    this.#take(utterance);
    return true;
  }

  /** After another tab or program has written. */
  async reload() {
    const before = this.utterance;
    if (!before || !this.isSaved) return;
    const utterance = await api.get("utterance", { id: before.id });
    if (this.utterance === before) this.#take(utterance);
  }

  /** Changes in a row that have the same `gesture` are undone together. */
  change(changes, gesture = null) {
    const before = this.utterance;
    const after = { ...before, ...changes };
    if (this.refusal || isSame(before, after)) return;
    const last = this.#done.at(-1);
    const goesOn = gesture && last?.gesture === gesture && last.id === before.id && !this.canRedo;
    if (!goesOn) this.#done.push({ id: before.id, content: contentOf(before), gesture });
    this.#undone = [];
    this.#save(after);
  }

  /** For a change that was begun at that count of `arrivals`. If another has come since, the user has to choose. */
  changeSince(arrivals, changes) {
    const current = this.utterance;
    const after = { ...current, ...changes };
    if (arrivals === this.arrivals || this.refusal || isSame(current, after)) return this.change(changes);
    this.#done.push({ id: current.id, content: contentOf(current) });
    this.utterance = after;
    this.refusal = new api.Refusal("", current);
    this.onChange();
  }

  undo() {
    return this.#travel(this.#done, this.#undone);
  }

  redo() {
    return this.#travel(this.#undone, this.#done);
  }

  /** Saves what is shown, also over what another has saved. */
  insist(changes = {}) {
    const version = (this.refusal?.current ?? this.utterance).version;
    this.refusal = null;
    this.#save({ ...this.utterance, ...changes, version });
  }

  async giveUp() {
    const stored = await api.get("utterance", { id: this.utterance.id });
    this.refusal = null;
    this.#forgetSteps(stored.id);
    this.#take(stored);
  }

  /** Undoing a step from before somebody else's change would take that back unseen. */
  #take(utterance) {
    if (this.#versions.get(utterance.id) !== utterance.version) {
      this.#forgetSteps(utterance.id);
      this.arrivals++;
    }
    this.#versions.set(utterance.id, utterance.version);
    this.utterance = utterance;
    this.onChange();
  }

  #forgetSteps(id) {
    for (const steps of [this.#done, this.#undone]) {
      steps.splice(0, steps.length, ...steps.filter((step) => step.id !== id));
    }
  }

  async #travel(from, to) {
    const step = from.at(-1);
    if (!step || this.refusal) return;
    if (step.id !== this.utterance.id) await this.open(step.id);
    if (step.id !== this.utterance.id || from.at(-1) !== step) return;
    from.pop();
    to.push({ id: step.id, content: contentOf(this.utterance) });
    this.#save({ ...this.utterance, ...step.content });
  }

  #save(utterance) {
    this.utterance = utterance;
    this.#hasUnsent = true;
    this.#saving ??= this.#send();
    this.onChange();
  }

  /** One request at a time. What is changed meanwhile goes with the next. */
  async #send() {
    try {
      while (this.#hasUnsent) {
        this.#hasUnsent = false;
        const { id, version } = this.utterance;
        const stored = await api.post("utterance", { id }, { ...contentOf(this.utterance), version });
        this.#versions.set(id, stored.version);
        this.utterance = this.#hasUnsent ? { ...this.utterance, version: stored.version } : stored;
      }
    } catch (error) {
      this.refusal = error;
    }
    this.#saving = null;
    this.onChange();
  }
}
