// Plays part of a clip. A clip that the page holds goes through Web Audio, which stops on the very sample.
{
  let context = null;
  let current = null;

  const silence = () => {
    current?.button.classList.remove("playing");
    current?.stop();
    current = null;
  };

  const playHeld = async (turn, sound, from, to) => {
    context ??= new AudioContext();
    const bytes = Uint8Array.from(atob(sound.split(",")[1]), (character) => character.charCodeAt(0));
    const buffer = await context.decodeAudioData(bytes.buffer);
    if (current !== turn) return;
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.onended = () => { if (current === turn) silence(); };
    source.start(0, from, to - from);
    turn.stop = () => source.stop();
  };

  const playFile = (turn, file, from, to) => {
    const audio = new Audio(`${file}#t=${from},${to}`);
    audio.onpause = () => { if (current === turn) silence(); };
    turn.stop = () => audio.pause();
    audio.play().catch((error) => {
      if (error.name === "AbortError") return;
      if (current === turn) silence();
      turn.button.replaceWith("The recording has moved, or this browser cannot play it; open it with its TextGrid.");
    });
  };

  document.addEventListener("click", (event) => {
    const button = event.target.closest(".clip button");
    if (!button) return;
    const wasPlaying = current?.button === button;
    silence();
    if (wasPlaying) return;
    current = { button, stop: () => {} };
    button.classList.add("playing");
    const { sound, file } = button.parentNode.dataset;
    const [from, to] = [Number(button.dataset.from), Number(button.dataset.to)];
    if (sound) playHeld(current, sound, from, to);
    else playFile(current, file, from, to);
  });
}
