// One utterance sounds at a time. A word plays from its start to its end.
let playing = null;

function stop() {
  if (!playing) return;
  const { audio, button, cursor, timer } = playing;
  playing = null;
  clearInterval(timer);
  audio.pause();
  button.classList.remove("playing");
  cursor.hidden = true;
}

function play(card, button, from, to) {
  stop();
  const audio = card.querySelector("audio");
  if (!audio) return;
  if (audio.readyState === 0) {  // A seek before this is lost.
    audio.onloadedmetadata = () => play(card, button, from, to);
    return;
  }
  const cursor = card.querySelector(".cursor");
  audio.currentTime = Math.max(0, from);
  const timer = setInterval(() => {
    cursor.hidden = false;
    cursor.style.left = `calc(${audio.currentTime} * var(--second))`;
    if (audio.currentTime >= to || audio.ended) stop();
  }, 5);
  playing = { audio, button, cursor, timer };
  button.classList.add("playing");
  // A click on another word pauses this one before it starts, which is no error.
  audio.play().catch((error) => { if (error.name !== "AbortError") throw error; });
}

document.addEventListener("click", (event) => {
  const target = event.target;
  const card = target.closest(".card");
  if (!card) return;
  if (target.matches(".tier button")) {
    const at = Number(target.style.getPropertyValue("--at"));
    play(card, target, at, at + Number(target.style.getPropertyValue("--for")));
  } else if (target.matches(".whole")) {
    if (playing?.button === target) stop();
    else play(card, target, 0, Infinity);
  } else if (target.matches(".picture")) {
    const seconds = Number(target.parentNode.style.getPropertyValue("--seconds"));
    play(card, card.querySelector(".whole"), (event.offsetX / target.clientWidth) * seconds, Infinity);
  }
});
