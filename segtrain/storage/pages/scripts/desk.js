// The open utterance on the editor's stage: what is selected in it, and all that can be done to it.
import * as api from "api";
import { find } from "dom";
import { edgesOf, moveEdge, openPause } from "edges";
import { tell } from "notices";
import { extentOf, isEdge, isRange, spanOf } from "selection";
import { NARROW_BAND_SECONDS, WIDE_BAND_SECONDS } from "spectrogram";
import { Stage } from "stage";

const MARGIN_SECONDS = 0.2;
const BESIDE_EDGE_SECONDS = 0.5;
const PIXELS_A_SECOND = 130; // The least with which an utterance opens.

export class Desk {
  selection = null;
  /** The words and units under a drag, which are saved when it ends. */
  preview = null;
  isRealigning = false;
  /** The list's search, whose hits are marked among the words. */
  search = null;

  constructor(store) {
    this.store = store;
    const sounds = new api.SoundCache();
    this.stage = new Stage(find("#stage"), async (start, end) => {
      if (!this.utterance || this.utterance.problem) return null;
      return sounds.covering(this.utterance, start, end).catch((error) => {
        tell(error.message);
        return null;
      });
    });
  }

  get utterance() {
    return this.store.utterance && { ...this.store.utterance, ...this.preview };
  }

  get extent() {
    const { start, end, words } = this.utterance;
    return { start: Math.min(start, words[0]?.start ?? start), end: Math.max(end, words.at(-1)?.end ?? end) };
  }

  /** For an utterance that has just been opened, with that stretch of it selected. */
  begin(stretch) {
    const { stage } = this;
    const { start, end } = stretch ?? this.extent;
    stage.forgetSound();
    stage.bounds = this.utterance.bounds;
    const first = start - MARGIN_SECONDS;
    stage.show(first, Math.min(end + MARGIN_SECONDS, first + stage.strip.clientWidth / PIXELS_A_SECOND));
    this.selection = stretch;
    this.draw();
  }

  select(selection) {
    this.selection = selection;
    if (selection?.tier) this.stage.reveal(extentOf(selection, this.utterance));
    this.draw();
  }

  draw() {
    const { utterance, stage } = this;
    const extent = extentOf(this.selection, utterance);
    if (!extent) this.selection = null;
    const found = this.search?.among(utterance.words.map((word) => word.label));
    const words = utterance.words.map((word, number) => ({ ...word, isFound: found?.[number] }));
    stage.tiers = [
      { kind: "words", name: "words", spans: words },
      { kind: "units", name: document.body.dataset.units, spans: utterance.units },
      { kind: "nearby", name: "nearby", spans: utterance.nearby },
    ].filter((tier) => tier.kind === "words" || tier.spans.length);

    const ofModel = new Set(edgesOf(utterance.model.words));
    const times = [...new Set(edgesOf(utterance.words))];
    stage.lines = times.map((time) => ({ time, kind: ofModel.has(time) ? "edge" : "edge moved" }));
    stage.bands = utterance.stretches.map((stretch) => ({ ...stretch, kind: "untranscribed", label: "no transcript" }));
    if (isEdge(this.selection)) {
      stage.lines.push({ time: extent.start, kind: `selected on-${this.selection.tier}` });
    } else if (extent) {
      stage.bands.push({ ...extent, kind: `selected on-${this.selection.tier ?? "sound"}`, label: "" });
    }
    stage.update();
    find("#position").textContent = this.#describe(extent);
  }

  #describe(extent) {
    if (!extent) return "Click a word to hear it, or drag an edge. The arrow keys go from edge to edge.";
    const { label } = spanOf(this.selection, this.utterance);
    const [start, end] = [extent.start.toFixed(3), extent.end.toFixed(3)];
    if (isEdge(this.selection)) return `${this.selection.edge % 2 ? "end" : "start"} of “${label}” at ${start} s`;
    const place = `${start} to ${end} s, ${Math.round(1000 * (extent.end - extent.start))} ms`;
    if (this.hasGapSelected) return `${place}. Press Enter to type what is said there.`;
    return label ? `“${label}” from ${place}` : place;
  }

  playSelection() {
    const { start, end } = spanOf(this.selection, this.utterance) ?? this.extent;
    this.stage.toggle(start, end);
  }

  playAll() {
    this.stage.toggle(this.extent.start, this.extent.end);
  }

  /** Up to the selection if `side` is -1, and on from it if it is 1. */
  playBeside(side) {
    const { start, end } = extentOf(this.selection, this.utterance) ?? this.extent;
    if (side < 0) this.stage.play(Math.max(0, start - BESIDE_EDGE_SECONDS), start);
    else this.stage.play(end, end + BESIDE_EDGE_SECONDS);
  }

  zoom(factor) {
    const extent = extentOf(this.selection, this.utterance);
    if (extent) this.stage.reveal(extent);
    this.stage.zoom(factor, extent ? (extent.start + extent.end) / 2 : undefined);
  }

  zoomTo({ start, end }) {
    const margin = Math.min(MARGIN_SECONDS, (end - start) / 4);
    this.stage.show(start - margin, end + margin);
  }

  switchBand() {
    const { stage } = this;
    stage.windowSeconds = stage.windowSeconds === WIDE_BAND_SECONDS ? NARROW_BAND_SECONDS : WIDE_BAND_SECONDS;
    stage.update();
  }

  nudge(seconds) {
    if (!this.#requireEdge()) return;
    const { tier, edge } = this.selection;
    const time = extentOf(this.selection, this.utterance).start + seconds;
    this.store.change(moveEdge(this.utterance, tier, edge, time), `${tier} ${edge}`);
    this.select(this.selection);
  }

  openPause() {
    if (this.#requireEdge()) this.store.change(openPause(this.utterance, this.selection.tier, this.selection.edge));
  }

  #requireEdge() {
    if (!isEdge(this.selection)) tell("Select an edge first: click on it, or go to it with the arrow keys.");
    return isEdge(this.selection);
  }

  /** Whether a range is selected in which no word is said. */
  get hasGapSelected() {
    const isInside = ({ start, end }) =>
      this.selection.start < (start + end) / 2 && (start + end) / 2 < this.selection.end;
    return isRange(this.selection) && !this.utterance.words.some(isInside);
  }

  /** Times a new transcript of the utterance, inside `range` if there is one. */
  async retype(text, range = null) {
    const { words, units } = this.utterance;
    const timed = await this.#realigned({ text, words, units, range });
    if (!timed) return;
    this.selection = null;
    this.store.change({ words: timed.words, units: timed.units });
    this.draw();
  }

  /** Times words that are said in the selected gap. */
  async insert(text) {
    const { words, units } = this.utterance;
    const { start, end } = this.selection;
    const before = words.findLast((word) => word.start + word.end < start + end);
    const after = words.find((word) => word.start + word.end >= start + end);
    const range = { start: Math.max(start, before?.end ?? 0), end: Math.min(end, after?.start ?? end) };
    const timed = await this.#realigned({ text, words: [], units: [], range });
    if (!timed) return;
    const joined = (old, added) => [...old, ...added].sort((one, other) => one.start - other.start);
    this.selection = null;
    this.store.change({ words: joined(words, timed.words), units: joined(units, timed.units) });
  }

  async #realigned(request) {
    const asked = this.store.utterance;
    this.isRealigning = true;
    tell("Aligning…");
    try {
      const timed = await api.post("realign", { id: asked.id }, request);
      const { id, words } = this.store.utterance;
      if (id !== asked.id || JSON.stringify(words) !== JSON.stringify(asked.words)) {
        throw new api.Refusal("The words changed while they were being aligned, so that result was not used.");
      }
      tell(timed.remark);
      return timed;
    } finally {
      this.isRealigning = false;
    }
  }
}
