// The open utterance on the editor's stage: what is selected in it, and all that can be done to it.
import * as api from "api";
import { clamp, find } from "dom";
import { edgesOf, moveEdge, openPause } from "edges";
import { withContext } from "markers";
import { aboutMismatch } from "mismatchbar";
import { tell } from "notices";
import { extentOf, isEdge, isGap, isOpenStretch, isRange, spanOf, stepped } from "selection";
import { NARROW_BAND_SECONDS, WIDE_BAND_SECONDS } from "spectrogram";
import { Stage } from "stage";
import { textOf } from "transcript";

const MARGIN_SECONDS = 0.2;
const SHORTEST_OPENING_SECONDS = 1.5; // A line that is never said lasts only milliseconds.
const BESIDE_EDGE_SECONDS = 0.5;
const RANGE_NUDGE_FACTOR = 10; // A range need not be as exact as an edge.
const SHORTEST_RANGE_SECONDS = 0.01;
const PIXELS_A_SECOND = 130; // The least with which an utterance opens.

export class Desk {
  selection = null;
  /** The words and units under a drag, which are saved when it ends. */
  preview = null;
  /** Who will say the words of an open stretch. It is saved with them. */
  speakerToBe = null;
  /** The list's search, whose hits are marked among the words. */
  search = null;
  onDraw = () => {};

  #typingGap = null;
  /** Where the keyboard last began a range, and which of its ends it has set last. */
  #rangeStart = null;
  #rangeSide = "end";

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
    const { utterance } = this.store;
    if (!utterance) return null;
    const speaker = (isOpenStretch(utterance) && this.speakerToBe) || utterance.speaker;
    // They go by the numbers of the stored words, so those of a new text come with its saving.
    const mismatches = textOf(utterance.words) === utterance.text ? utterance.mismatches : [];
    return { ...utterance, ...this.preview, speaker, mismatches };
  }

  /** The selected one. An untranscribed stretch is one as a whole, so it need not be selected. */
  get mismatch() {
    const { utterance, selection } = this;
    if (selection?.mismatch) return spanOf(selection, utterance);
    return (!selection && isOpenStretch(utterance) && !utterance.checked && utterance.mismatches[0]) || null;
  }

  get extent() {
    const { start, end, words } = this.utterance;
    return { start: Math.min(start, words[0]?.start ?? start), end: Math.max(end, words.at(-1)?.end ?? end) };
  }

  /** For an utterance that has just been opened. */
  begin() {
    const { stage } = this;
    const { start, end } = this.extent;
    stage.forgetSound();
    stage.bounds = this.utterance.bounds;
    const margin = Math.max(MARGIN_SECONDS, (SHORTEST_OPENING_SECONDS - (end - start)) / 2);
    const first = start - margin;
    const readable = isOpenStretch(this.utterance) ? Infinity : stage.strip.clientWidth / PIXELS_A_SECOND;
    stage.show(first, Math.min(end + margin, first + readable));
    this.selection = null;
    this.speakerToBe = null;
    this.#rangeStart = null;
  }

  /** To the next edge or word. From a range, it goes on at the end that was set last. */
  step(direction) {
    const time = this.selection?.[this.#rangeSide];
    const from = isRange(this.selection) ? { start: time, end: time } : this.selection;
    this.select(stepped(from, this.utterance, direction));
  }

  /** Sets the "start" or the "end" of a range at what is being heard, or else at what is selected. */
  markRange(side) {
    const { stage, selection, extent } = this;
    const time = stage.isPlaying ? stage.heardTime : (extentOf(selection, this.utterance) ?? extent)[side];
    const old = isRange(selection) ? selection : { start: this.#rangeStart ?? extent.start, end: extent.end };
    const range = { ...old, [side]: time };
    if (range.end - range.start < SHORTEST_RANGE_SECONDS) {
      if (side === "start") range.end = Math.min(time + BESIDE_EDGE_SECONDS, stage.bounds.end);
      else range.start = Math.max(time - BESIDE_EDGE_SECONDS, stage.bounds.start);
    }
    this.#rangeStart = range.start;
    this.#rangeSide = side;
    this.select(range);
  }

  /** Marks where the words that are being typed will go, since the selection may move on. */
  showTypingGap(gap) {
    if (gap === this.#typingGap) return;
    this.#typingGap = gap;
    this.draw();
  }

  select(selection) {
    this.selection = selection;
    if (selection?.tier) this.stage.reveal(extentOf(selection, this.utterance));
    this.draw();
  }

  selectMismatch(mismatch) {
    this.stage.reveal(withContext(mismatch, this.stage.bounds));
    this.select({ mismatch });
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
    if (this.#typingGap) stage.bands.push({ ...this.#typingGap, kind: "typing", label: "new words" });
    stage.mismatches = this.#markers();
    if (isEdge(this.selection)) {
      stage.lines.push({ time: extent.start, kind: `selected on-${this.selection.tier}` });
    } else if (extent && !this.selection.mismatch) {
      stage.bands.push({ ...extent, kind: `selected on-${this.selection.tier ?? "sound"}`, label: "" });
    }
    stage.update();
    find("#position").textContent = this.#describe(extent);
    this.onDraw();
  }

  /** Those of unsaid words follow an edge that is dragged. An untranscribed stretch has a band already. */
  #markers() {
    const { mismatch: selected, utterance } = this;
    const { words, mismatches } = utterance;
    if (!words.length) return [];
    return mismatches.map((one) => {
      const times = one.kind === "unsaid" && { start: words[one.first].start, end: words[one.stop - 1].end };
      return { ...one, ...times, isSelected: one === selected };
    });
  }

  #describe(extent) {
    if (this.selection?.mismatch) return `${aboutMismatch(extent)} Space plays it, F2 accepts and F4 dismisses.`;
    if (!extent && !this.utterance.words.length)
      return "Space plays it all. To take it piece by piece, drag across a part and type that.";
    if (!extent) return "Click a word to hear it, or drag an edge. The arrow keys go from edge to edge.";
    const { label } = spanOf(this.selection, this.utterance);
    const [start, end] = [extent.start.toFixed(3), extent.end.toFixed(3)];
    if (isEdge(this.selection)) return `${this.selection.edge % 2 ? "end" : "start"} of “${label}” at ${start} s`;
    const place = `${start} to ${end} s, ${Math.round(1000 * (extent.end - extent.start))} ms`;
    if (isGap(this.selection, this.utterance)) return `${place}. Press Enter to type what is said there.`;
    return label ? `“${label}” from ${place}` : place;
  }

  /** What is played and zoomed to. */
  get selectedSound() {
    const span = spanOf(this.selection, this.utterance) ?? this.extent;
    return this.selection?.mismatch ? withContext(span, this.stage.bounds) : span;
  }

  /** The one of that number, for a click on its flag or on its mark in the text. */
  playMismatch(number) {
    const mismatch = this.utterance.mismatches[number];
    if (!mismatch) return;
    this.selectMismatch(mismatch);
    const { start, end } = this.selectedSound;
    this.stage.play(start, end);
  }

  playSelection() {
    const { start, end } = this.selectedSound;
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
    if (isRange(this.selection)) return this.#nudgeRange(RANGE_NUDGE_FACTOR * seconds);
    if (!this.#requireEdge()) return;
    const { tier, edge } = this.selection;
    const time = extentOf(this.selection, this.utterance).start + seconds;
    this.store.change(moveEdge(this.utterance, tier, edge, time), `${tier} ${edge}`);
    this.select(this.selection);
  }

  #nudgeRange(seconds) {
    const { start, end } = this.selection;
    const { bounds } = this.stage;
    const side = this.#rangeSide;
    const limits =
      side === "start" ? [bounds.start, end - SHORTEST_RANGE_SECONDS] : [start + SHORTEST_RANGE_SECONDS, bounds.end];
    const time = clamp(this.selection[side] + seconds, ...limits);
    this.stage.reveal({ start: time, end: time });
    this.select({ start, end, [side]: time });
  }

  openPause() {
    if (this.#requireEdge()) this.store.change(openPause(this.utterance, this.selection.tier, this.selection.edge));
  }

  #requireEdge() {
    if (!isEdge(this.selection)) tell("Select an edge first: click on it, or go to it with the arrow keys.");
    return isEdge(this.selection);
  }
}
