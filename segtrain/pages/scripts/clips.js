// Buttons that play part of a clip which the page holds, or else of a file.
import * as player from "player";
import { Sound } from "sound";

export const CANNOT_PLAY = "The file has moved, or this browser cannot play it. Try segtrain review, or Praat.";

document.addEventListener("click", (event) => {
  const button = event.target.closest(".clip button");
  if (!button) return;
  const wasPlaying = button.classList.contains("playing");
  player.stop();
  if (wasPlaying) return;
  button.classList.add("playing");
  const onEnd = () => button.classList.remove("playing");
  const { sound, file } = button.parentNode.dataset;
  const { from, to } = button.dataset;
  if (sound) {
    player.play(Sound.fromDataUrl(sound, 0), Number(from), Number(to), { onEnd });
  } else {
    const url = to ? `${file}#t=${from},${to}` : file;
    player.playFile(url, { onEnd, onFailure: () => button.replaceWith(CANNOT_PLAY) });
  }
});
