// A spectrogram with a column for each pixel, so that it is as sharp as it can be at any zoom.
import { PowerSpectrum } from "fft";

export const WIDE_BAND_SECONDS = 0.008; // Shows formants and bursts.
export const NARROW_BAND_SECONDS = 0.04; // Shows harmonics.

const HIGHEST_HERTZ = 8000;
const LEAST_FFT_SECONDS = 0.016;
const PREEMPHASIS_HERTZ = 50;
const RANGE_DB = 55;
const GAMMA = 1.6; // Keeps the noise of a field recording pale.
const LEAST_PEAK_DB = -50; // So that silence is not drawn as if it were loud.

export const highestHertz = (sound) => Math.min(HIGHEST_HERTZ, sound.rate / 2);

/** Black where it is loud. */
export function drawSpectrogram(canvas, sound, view, windowSeconds) {
  const columns = canvas.clientWidth;
  const { decibels, bins } = analyse(sound, view, columns, windowSeconds);
  const peak = decibels.reduce((one, other) => Math.max(one, other), LEAST_PEAK_DB);
  const image = new ImageData(columns, bins);
  for (let index = 0; index < decibels.length; index++) {
    const loudness = Math.max(0, 1 - (peak - decibels[index]) / RANGE_DB);
    image.data[4 * index + 3] = 255 * loudness ** GAMMA;
  }
  canvas.width = columns;
  canvas.height = bins;
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** The rows run from the highest frequency down, as an image's do. */
function analyse(sound, view, columns, windowSeconds) {
  const { samples, rate } = sound;
  const frame = new Float32Array(Math.round(windowSeconds * rate));
  const taper = frame.map((_, index) => Math.sin((Math.PI * (index + 0.5)) / frame.length) ** 2);
  const size = 2 ** Math.ceil(Math.log2(Math.max(frame.length, LEAST_FFT_SECONDS * rate)));
  const spectrum = new PowerSpectrum(size);
  const bins = Math.floor((size * highestHertz(sound)) / rate);
  const preemphasis = Math.exp((-2 * Math.PI * PREEMPHASIS_HERTZ) / rate);

  const decibels = new Float32Array(bins * columns).fill(-Infinity);
  for (let column = 0; column < columns; column++) {
    const time = view.start + ((column + 0.5) / columns) * (view.end - view.start);
    const first = sound.indexAt(time) - (frame.length >> 1);
    if (first < 1 || first + frame.length > samples.length) continue;
    for (let index = 0; index < frame.length; index++) {
      frame[index] = taper[index] * (samples[first + index] - preemphasis * samples[first + index - 1]);
    }
    const powers = spectrum.of(frame);
    for (let bin = 0; bin < bins; bin++) {
      decibels[(bins - 1 - bin) * columns + column] = 10 * Math.log10(powers[bin]);
    }
  }
  return { decibels, bins };
}
