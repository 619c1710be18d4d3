// The waveform, scaled to the loudest sample in view.

const LEAST_PEAK = 0.003;
const HEADROOM = 0.95;
const ENVELOPE_SAMPLES = 4; // With more in a pixel, only their extremes are drawn.

export function drawWaveform(canvas, sound, view) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const [lowest, highest] = extremes(sound.between(view.start, view.end));
  const peak = Math.max(LEAST_PEAK, -lowest, highest);
  const yOf = (sample) => (canvas.height / 2) * (1 - (HEADROOM * sample) / peak);
  const pixelSeconds = (view.end - view.start) / canvas.width;

  const pen = canvas.getContext("2d");
  if (pixelSeconds * sound.rate > ENVELOPE_SAMPLES) {
    for (let x = 0; x < canvas.width; x++) {
      const start = view.start + x * pixelSeconds;
      // One sample more, so that each column touches the next.
      const [low, high] = extremes(sound.between(start, start + pixelSeconds + 1 / sound.rate));
      if (low <= high) pen.fillRect(x, yOf(high), 1, Math.max(1, yOf(low) - yOf(high)));
    }
    return;
  }
  const stop = Math.min(sound.samples.length, sound.indexAt(view.end) + 2);
  for (let index = Math.max(0, sound.indexAt(view.start) - 1); index < stop; index++) {
    const time = (sound.firstSample + index) / sound.rate;
    pen.lineTo((time - view.start) / pixelSeconds, yOf(sound.samples[index]));
  }
  pen.lineWidth = devicePixelRatio;
  pen.stroke();
}

function extremes(samples) {
  let lowest = Infinity;
  let highest = -Infinity;
  for (let index = 0; index < samples.length; index++) {
    lowest = Math.min(lowest, samples[index]);
    highest = Math.max(highest, samples[index]);
  }
  return [lowest, highest];
}
