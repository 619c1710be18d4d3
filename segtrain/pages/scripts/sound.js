// A stretch of a recording as samples. All times are seconds on the recording's clock.
import { clamp } from "dom";

const RATE_OFFSET = 24;
const HEADER_BYTES = 44;
const FULL_SCALE = 32768;

export class Sound {
  /** From a 16-bit mono WAV file as segtrain writes it. The browser's own decoder would resample it. */
  constructor(wave, start) {
    const integers = new Int16Array(wave, HEADER_BYTES);
    this.rate = new DataView(wave).getUint32(RATE_OFFSET, true);
    this.samples = new Float32Array(integers).map((value) => value / FULL_SCALE);
    this.firstSample = Math.round(start * this.rate);
  }

  static fromDataUrl(url, start) {
    const text = atob(url.slice(url.indexOf(",") + 1));
    const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
    return new Sound(bytes.buffer, start);
  }

  /** It may lie outside the samples. */
  indexAt(time) {
    return Math.round(time * this.rate) - this.firstSample;
  }

  between(start, end) {
    const [first, stop] = [start, end].map((time) => clamp(this.indexAt(time), 0, this.samples.length));
    return this.samples.subarray(first, stop);
  }
}
