// The page of segtrain review: it joins the list, the desk and the store, and names the commands.
import * as api from "api";
import { Desk } from "desk";
import { find } from "dom";
import { bind } from "keys";
import { Listing } from "listing";
import { showAlert, tell, telling } from "notices";
import * as player from "player";
import { followPointer } from "pointing";
import { isRange, onOtherTier, spanOf, stepped } from "selection";
import { Store } from "store";
import { Transcript, textOf } from "transcript";

const POLL_MS = 1500;
const SMALL_ROWS = 3000;
const PATIENCE_MS = 400;
const NUDGE_SECONDS = 0.005;
const FINE_NUDGE_SECONDS = 0.001;

const store = new Store();
const desk = new Desk(store);
const transcript = new Transcript(desk);
const listing = new Listing(telling(open));
let revision = "";
let overwritten = [];
let silence = "";
let shownId = null;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function open(row) {
  if (!row || store.refusal || !transcript.mayLeave()) return;
  listing.mark(row.id);
  if (!(await store.open(row.owner ?? row.id))) return;
  listing.mark(row.id);
  desk.begin(row.stretch ?? null);
  history.replaceState(null, "", `#${encodeURIComponent(row.id)}`);
}

function draw() {
  const { utterance } = store;
  drawAlert();
  if (!utterance) return;
  if (utterance.id !== shownId) {
    shownId = utterance.id;
    player.stop();
    desk.begin(null);
  }
  const row = listing.row(listing.current);
  if (store.refusal || (row?.owner ?? row?.id) !== utterance.id) listing.mark(utterance.id);
  const state = utterance.checked ? "checked" : utterance.status;
  Object.assign(find("#state"), { className: state, textContent: state });
  find("#id").textContent = utterance.id;
  const facts = [utterance.speaker, `confidence ${utterance.confidence.toFixed(2)}`, utterance.edited && "edited"];
  find("#facts").textContent = facts.filter(Boolean).join(" · ");
  find("#reason").textContent = utterance.problem ? `No sound: ${utterance.problem}` : utterance.reason;
  find("#saved").textContent = store.refusal ? "Not saved" : store.isSaved ? "Saved" : "Saving…";
  find("#check").textContent = utterance.checked ? "Uncheck" : "Check";
  find("#undo").disabled = !store.canUndo;
  find("#redo").disabled = !store.canRedo;
  desk.draw();
  transcript.update();
}

function drawAlert() {
  const [lost] = overwritten;
  if (store.refusal?.current) {
    const choices = { "Keep mine": () => store.insist(), "Take the other": () => store.giveUp() };
    showAlert("Your change is not saved: another tab or program has changed this utterance meanwhile.", choices);
  } else if (store.refusal) {
    const choices = { "Try again": () => store.insist(), "Give it up": () => store.giveUp() };
    showAlert(`Your last change is not saved. ${store.refusal.message}`, choices);
  } else if (lost) {
    const choices = { "Restore mine": () => settle(lost, true), "Keep the other": () => settle(lost, false) };
    showAlert(`Another program, such as Praat, has saved over your changes to ${lost.id}.`, choices);
  } else {
    showAlert(silence);
  }
}

async function settle(lost, restores) {
  await open(listing.row(lost.id));
  if (store.utterance.id !== lost.id) return;
  overwritten = overwritten.filter((other) => other.id !== lost.id);
  if (restores) store.change(lost.content);
  else store.insist();
}

/** Brings in what this tab, other tabs and other programs have changed. */
async function poll() {
  try {
    const news = await api.get("rows", { since: revision });
    const isFirst = !revision;
    revision = news.revision;
    overwritten = store.isSaved ? news.overwritten : overwritten;
    silence = "";
    listing.take(news.rows, news.isWhole);
    const own = news.rows.find((row) => row.id === store.utterance?.id);
    if (own && !isFirst && own.version !== store.utterance.version && !desk.preview) await store.reload();
  } catch (error) {
    silence = error.message;
  }
  drawAlert();
}

async function check() {
  const { checked } = store.utterance;
  if (!transcript.mayLeave()) return;
  store.change({ checked: !checked });
  if (!checked) await open(listing.neighbour(1));
}

function realign() {
  if (desk.isRealigning || !transcript.mayLeave()) return;
  return desk.retype(textOf(store.utterance.words), isRange(desk.selection) ? desk.selection : null);
}

const step = (direction) => desk.select(stepped(desk.selection, desk.utterance, direction));
const command = (keys, help, run, button) => ({ keys, help, run, button });
const commands = [
  command(["↓", "J"], "Next utterance", () => open(listing.neighbour(1)), "next"),
  command(["↑", "K"], "Previous utterance", () => open(listing.neighbour(-1)), "previous"),
  command(["/"], "Search the list", () => find("#search").select()),
  command(["→"], "Next edge or word", () => step(1)),
  command(["←"], "Previous edge or word", () => step(-1)),
  command(["L"], "Between words and letters", () => desk.select(onOtherTier(desk.selection, desk.utterance))),
  command(["Esc"], "Select nothing", () => desk.select(null)),
  command(["Space"], "Play the selection, or stop", () => desk.playSelection(), "play"),
  command(["Shift+Space"], "Play the utterance", () => desk.playAll()),
  command(["B"], "Play what is before the selection", () => desk.playBeside(-1)),
  command(["A"], "Play what is after it", () => desk.playBeside(1)),
  command(["Shift+←"], "Move the edge 5 ms earlier", () => desk.nudge(-NUDGE_SECONDS)),
  command(["Shift+→"], "Move it 5 ms later", () => desk.nudge(NUDGE_SECONDS)),
  command([","], "Move it 1 ms earlier", () => desk.nudge(-FINE_NUDGE_SECONDS)),
  command(["."], "Move it 1 ms later", () => desk.nudge(FINE_NUDGE_SECONDS)),
  command(["P"], "Open a pause at the edge", () => desk.openPause()),
  command(["Enter"], "Fix the transcript", () => transcript.focus()),
  command(["R"], "Realign, keeping the edges that you moved", realign, "realign"),
  command(["C"], "Mark as checked, and go on", check, "check"),
  command(["M"], "Back to the model's version, unchecked", () => store.change(store.utterance.model)),
  command(["Ctrl+Z"], "Undo", () => transcript.mayLeave() && store.undo(), "undo"),
  command(["Ctrl+Shift+Z", "Ctrl+Y"], "Redo", () => transcript.mayLeave() && store.redo(), "redo"),
  command(["+", "="], "Zoom in", () => desk.zoom(2), "zoom-in"),
  command(["-"], "Zoom out", () => desk.zoom(1 / 2), "zoom-out"),
  command(["Z"], "Zoom to the selection", () => desk.zoomTo(spanOf(desk.selection, desk.utterance) ?? desk.extent)),
  command(["0"], "Show the whole utterance", () => desk.zoomTo(desk.extent), "zoom-all"),
  command(["PageDown"], "Later", () => desk.stage.pan(desk.stage.seconds / 2)),
  command(["PageUp"], "Earlier", () => desk.stage.pan(-desk.stage.seconds / 2)),
  command(["N"], "Narrow or wide band", () => desk.switchBand()),
  command(["?"], "Show the keys", () => find("#help").showModal(), "show-help"),
];

store.onChange = draw;
listing.onSearch = () => {
  desk.search = listing.search;
  if (store.utterance) desk.draw();
};
desk.stage.onPlayingChange = () => {
  find("#play").textContent = desk.stage.isPlaying ? "Stop" : "Play";
  find("#play").classList.toggle("playing", desk.stage.isPlaying);
};
bind(commands, () => Boolean(store.utterance));
followPointer(
  desk,
  telling((id) => open(listing.row(id))),
);
find("#search").addEventListener("keydown", (event) => {
  if (event.isComposing || !["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
  event.target.blur();
  if (event.key !== "Escape") telling(open)(listing.first());
});
for (const choice of document.querySelectorAll("select")) choice.addEventListener("change", () => choice.blur());
addEventListener("beforeunload", (event) => {
  if (!store.isSaved || transcript.isTyped) event.preventDefault();
});

// The first answer has the model's rows. The second has the user's edits, which a large corpus does not wait for.
await poll();
const readEdits = () => poll().then(() => listing.arrange());
const isSmall = listing.size <= SMALL_ROWS;
const edits = isSmall && readEdits();
await Promise.race([edits, pause(PATIENCE_MS)]);
const firstRow = listing.row(decodeURIComponent(location.hash.slice(1))) ?? listing.first();
if (!firstRow) tell("This alignment has no utterance with times.");
await telling(open)(firstRow);
await (edits || pause(PATIENCE_MS).then(readEdits));
listing.mark(listing.current);
for (;;) {
  await pause(POLL_MS);
  await poll();
}
