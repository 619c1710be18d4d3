// A waveform and a spectrogram with tiers, which can be zoomed, panned and played. The reports and the editor share it.
import { clamp, element, followDrag } from "dom";
import { markerElements } from "markers";
import * as player from "player";
import { drawSpectrogram, highestHertz, WIDE_BAND_SECONDS } from "spectrogram";
import { isInView, lineElements, place, spanElements, tickElements } from "tiers";
import { drawWaveform } from "waveform";

export const WIDEST_SECONDS = 300;
const NARROWEST_SECONDS = 0.01;
const MARGIN = 0.1; // Of the view, beside something that is brought into it.
const WHEEL_PIXELS_TO_DOUBLE = 300;
const PIXELS_TO_A_LINE = 8; // With less room for each, the lines would hide the picture.

const part = (className, tag = "div") => element(tag, { className });

export class Stage {
  /** What may be looked at. */
  bounds = { start: 0, end: 1 };
  view = { start: 0, end: 1 };
  /** Each has a `kind`, a `name` and `spans`. */
  tiers = [];
  /** Drawn over the pictures: lines have a `time`, and bands a `start`, an `end` and a `label`. Both have a `kind`. */
  lines = [];
  bands = [];
  mismatches = [];
  windowSeconds = WIDE_BAND_SECONDS;
  isPlaying = false;
  /** Where the cursor is, while it plays. */
  heardTime = 0;
  onPlayingChange = () => {};

  #sound = null;
  #drawn = "";
  #isVisible = false;
  #isWaiting = false;

  /** `soundFor(start, end)` promises a Sound that covers those times, or null. */
  constructor(root, soundFor) {
    this.soundFor = soundFor;
    this.waveform = part("waveform", "canvas");
    this.spectrogram = part("spectrogram", "canvas");
    this.overlay = part("overlay");
    this.rows = part("tiers");
    this.ruler = part("ruler");
    this.cursor = element("i", { className: "cursor", hidden: true });
    this.thumb = part("thumb");
    this.scale = element("div", { className: "scale" });
    this.names = part("tier-names");
    this.strip = part("strip");
    this.strip.append(this.waveform, this.spectrogram, this.rows, this.overlay, this.cursor);
    const track = element("div", { className: "track", title: "Drag to move along the recording" }, this.thumb);
    const legend = element("div", { className: "legend" }, this.scale, this.names);
    root.append(legend, element("div", { className: "timeline" }, this.strip, this.ruler, track));

    this.strip.addEventListener("wheel", (event) => this.#turnWheel(event), { passive: false });
    track.addEventListener("pointerdown", (event) => this.#dragThumb(track, event));
    new ResizeObserver(() => this.update()).observe(this.strip);
    new IntersectionObserver((entries) => {
      this.#isVisible = entries.at(-1).isIntersecting;
      this.update();
    }).observe(root);
  }

  get seconds() {
    return this.view.end - this.view.start;
  }

  timeAt(clientX) {
    const box = this.strip.getBoundingClientRect();
    return this.view.start + ((clientX - box.left) / box.width) * this.seconds;
  }

  /** For another recording. */
  forgetSound() {
    this.#sound = null;
    this.#drawn = "";
  }

  show(start, end) {
    const widest = Math.min(WIDEST_SECONDS, this.bounds.end - this.bounds.start);
    const seconds = clamp(end - start, NARROWEST_SECONDS, widest);
    const first = clamp(start, this.bounds.start, this.bounds.end - seconds);
    this.view = { start: first, end: first + seconds };
    this.update();
  }

  zoom(factor, around = this.view.start + this.seconds / 2) {
    const scale = clamp(this.seconds / factor, NARROWEST_SECONDS, WIDEST_SECONDS) / this.seconds;
    this.show(around - (around - this.view.start) * scale, around + (this.view.end - around) * scale);
  }

  pan(seconds) {
    this.show(this.view.start + seconds, this.view.end + seconds);
  }

  reveal({ start, end }) {
    const margin = MARGIN * this.seconds;
    if (start < this.view.start) this.pan(start - margin - this.view.start);
    else if (end > this.view.end) this.pan(Math.min(end + margin - this.view.end, start - this.view.start));
  }

  async play(start, end) {
    const sound = await this.soundFor(start, end);
    if (!sound) return;
    if (!this.#sound) this.update(); // The picture's own request may have failed.
    player.stop();
    this.#setPlaying(true);
    player.play(sound, start, end, { onTime: (time) => this.#moveCursor(time), onEnd: () => this.#setPlaying(false) });
  }

  /** Stops what it plays, if it does. */
  toggle(start, end) {
    if (this.isPlaying) player.stop();
    else this.play(start, end);
  }

  /** Many changes in one frame are drawn once. */
  update() {
    if (this.#isWaiting) return;
    this.#isWaiting = true;
    requestAnimationFrame(() => {
      this.#isWaiting = false;
      if (!this.strip.clientWidth) return;
      this.#drawTiers();
      if (this.#isVisible) this.#drawSound();
    });
  }

  #setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.cursor.hidden = !isPlaying;
    this.onPlayingChange();
  }

  #moveCursor(time) {
    this.heardTime = time;
    if (time < this.view.start || time > this.view.end) this.pan(time - MARGIN * this.seconds - this.view.start);
    place(this.cursor, { start: time, end: time }, this.view);
  }

  #drawTiers() {
    const { view } = this;
    const pixels = this.strip.clientWidth;
    const rows = this.tiers.map(({ kind, spans }) => {
      const row = element("div", { className: `tier ${kind}` }, ...spanElements(spans, view, pixels));
      row.dataset.kind = kind;
      return row;
    });
    this.rows.replaceChildren(...rows);
    this.names.replaceChildren(...this.tiers.map(({ name, kind }) => element("div", { className: kind }, name)));
    const bands = this.bands
      .filter((band) => isInView(band, view))
      .map((band) =>
        place(element("div", { className: `band ${band.kind}` }, element("span", {}, band.label)), band, view),
      );
    const lines = lineElements(this.lines, view);
    this.overlay.classList.toggle("crowded", lines.length * PIXELS_TO_A_LINE > pixels);
    this.overlay.replaceChildren(...bands, ...lines, ...markerElements(this.mismatches, view));
    this.ruler.replaceChildren(...tickElements(view, pixels));
    place(this.thumb, view, this.bounds);
    this.thumb.hidden = this.seconds >= this.bounds.end - this.bounds.start - 1e-6;
  }

  /** At once with the sound at hand, and again if the view needs more. */
  async #drawSound() {
    this.#paint();
    const { view } = this;
    const sound = await this.soundFor(view.start, view.end);
    if (view !== this.view || sound === this.#sound) return;
    this.forgetSound();
    this.#sound = sound;
    this.#paint();
  }

  #paint() {
    const sound = this.#sound;
    const state = [this.view.start, this.view.end, this.strip.clientWidth, this.windowSeconds].join();
    if (state === this.#drawn) return;
    this.#drawn = state;
    this.strip.classList.toggle("drawn", Boolean(sound));
    if (!sound) return;
    drawWaveform(this.waveform, sound, this.view);
    drawSpectrogram(this.spectrogram, sound, this.view, this.windowSeconds);
    this.scale.replaceChildren(element("span", {}, `${highestHertz(sound) / 1000} kHz`), element("span", {}, "0"));
  }

  #turnWheel(event) {
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) {
      this.zoom(2 ** (-event.deltaY / WHEEL_PIXELS_TO_DOUBLE), this.timeAt(event.clientX));
    } else if (sideways) {
      this.pan(((event.deltaX || event.deltaY) / this.strip.clientWidth) * this.seconds);
    } else {
      return;
    }
    event.preventDefault();
  }

  #dragThumb(track, press) {
    const centre = (event) => {
      const box = track.getBoundingClientRect();
      const time = this.bounds.start + ((event.clientX - box.left) / box.width) * (this.bounds.end - this.bounds.start);
      this.pan(time - this.view.start - this.seconds / 2);
    };
    centre(press);
    followDrag(track, press, { move: centre });
  }
}
