// One thing sounds at a time. Web Audio is given the very samples to play, so none of the next word is heard.

const contexts = new Map();
let current = null;

/** A context at the sound's own rate is resampled better than a buffer at another. */
function contextFor(sampleRate) {
  if (!contexts.has(sampleRate)) contexts.set(sampleRate, new AudioContext({ sampleRate }));
  return contexts.get(sampleRate);
}

export function stop() {
  const ended = current;
  current = null;
  ended?.silence();
  ended?.onEnd();
}

function begin(silence, onEnd) {
  stop();
  const turn = { silence, onEnd };
  current = turn;
  return { isOver: () => current !== turn, end: () => current === turn && stop() };
}

/** `onTime` gets the time that is being heard, before each frame is drawn. */
export function play(sound, start, end, { onTime = () => {}, onEnd = () => {} }) {
  const samples = sound.between(start, end);
  if (samples.length === 0) {
    stop();
    onEnd();
    return;
  }
  const context = contextFor(sound.rate);
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: sound.rate });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  const turn = begin(() => source.stop(), onEnd);
  source.onended = turn.end;
  source.connect(context.destination);
  source.start();

  const began = context.currentTime + (context.outputLatency ?? 0);
  const report = () => {
    if (turn.isOver()) return;
    onTime(Math.min(end, start + Math.max(0, context.currentTime - began)));
    requestAnimationFrame(report);
  };
  report();
}

/** For sound that the page does not hold. The browser stops it only roughly on time. */
export function playFile(url, { onEnd, onFailure }) {
  const audio = new Audio(url);
  const turn = begin(() => audio.pause(), onEnd);
  audio.onpause = turn.end;
  audio.play().catch((error) => {
    if (error.name === "AbortError") return;
    turn.end();
    onFailure();
  });
}
