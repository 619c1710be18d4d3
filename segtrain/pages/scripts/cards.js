// The utterances that a report holds with their sound.
import { clamp, find } from "dom";
import { withContext } from "markers";
import { Sound } from "sound";
import { Stage } from "stage";

const PIXELS_A_SECOND = 240; // The least at which most labels fit.
const SLACK_SECONDS = 0.1; // Earlier releases rounded the times of unwritten speech.

/** For each card, the function that plays its mismatch of a given number. */
const mismatchPlayers = new Map();

/** Returns whether the page holds that sound. */
export const playOnCard = (card, number) => mismatchPlayers.get(card)?.(number) ?? false;

function setUp(card) {
  const root = find(".stage", card);
  const { start, end, focus, tiers, mismatches } = JSON.parse(root.dataset.picture);
  const audio = find("audio", card);
  let sound = null;
  const stage = new Stage(root, async () => {
    sound ??= audio && Sound.fromDataUrl(audio.getAttribute("src"), start);
    return sound;
  });
  const words = tiers.find((tier) => tier.kind === "words")?.spans ?? [];
  const lines = words.flatMap((word) => [word.start, word.end]).map((time) => ({ time, kind: "edge" }));
  Object.assign(stage, { bounds: { start, end }, tiers, mismatches, lines });
  const seconds = document.body.clientWidth / PIXELS_A_SECOND;
  stage.show(focus - seconds / 4, focus + (3 * seconds) / 4);

  let wordNumber = -1;
  const playSpan = (span) => {
    stage.bands = [{ ...span, kind: "selected", label: "" }];
    stage.reveal(span);
    stage.update();
    stage.play(span.start, span.end);
  };
  const playNeighbour = (step) => {
    wordNumber = clamp(wordNumber + step, 0, words.length - 1);
    if (words.length) playSpan(words[wordNumber]);
  };

  mismatchPlayers.set(card, (number) => {
    const mismatch = mismatches[number];
    if (!audio || mismatch.start < start - SLACK_SECONDS || end <= mismatch.start) return false;
    const heard = withContext(mismatch, stage.bounds);
    root.focus({ preventScroll: true });
    Object.assign(stage, { bands: [], mismatches: mismatches.with(number, { ...mismatch, isSelected: true }) });
    stage.reveal(heard);
    stage.update();
    stage.play(heard.start, heard.end);
    return true;
  });

  const button = find(".whole", card);
  button?.addEventListener("click", () => stage.toggle(start, end));
  stage.onPlayingChange = () => {
    button.textContent = stage.isPlaying ? "Stop" : "Play";
    button.classList.toggle("playing", stage.isPlaying);
  };
  stage.strip.addEventListener("click", (event) => {
    if (event.target.closest("[data-mismatch]")) return; // The tour plays it.
    root.focus({ preventScroll: true });
    const kind = event.target.closest(".tier")?.dataset.kind;
    const span = tiers.find((tier) => tier.kind === kind)?.spans[event.target.dataset.index];
    if (kind === "words" && span) wordNumber = words.indexOf(span);
    if (span) playSpan(span);
    else stage.toggle(stage.timeAt(event.clientX), end);
  });
  const actions = {
    " ": () => stage.toggle(start, end),
    ArrowLeft: () => playNeighbour(-1),
    ArrowRight: () => playNeighbour(1),
    ArrowUp: () => goOn(card, -1),
    ArrowDown: () => goOn(card, 1),
    "+": () => stage.zoom(2),
    "-": () => stage.zoom(1 / 2),
  };
  root.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

function goOn(from, step) {
  const shown = cards.filter((one) => !one.hidden);
  const card = shown[shown.indexOf(from) + step];
  if (!card) return;
  card.scrollIntoView({ block: "nearest" });
  find(".stage", card).focus({ preventScroll: true });
}

const cards = [...document.querySelectorAll(".card")];
cards.forEach(setUp);

/** All cards are one stop of the Tab key: the one that was used last, or the first that a search has found. */
function stopAt(card) {
  for (const other of cards) {
    for (const stop of other.querySelectorAll(".stage, .clip button")) stop.tabIndex = other === card ? 0 : -1;
  }
}

const stopAtFirst = () => stopAt(cards.find((card) => !card.hidden));
stopAtFirst();
for (const card of cards) card.addEventListener("focusin", () => stopAt(card));
// On the document, so that the field's own listener has hidden the others by then.
document.addEventListener("input", (event) => event.target.id === "filter" && stopAtFirst());
