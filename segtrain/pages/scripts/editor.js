// The page of segtrain review: it joins the list, the desk and the store, and names the commands.
import { Aligner } from "aligner";
import * as api from "api";
import { Desk } from "desk";
import { find, isComposing } from "dom";
import { drawHeading, enableRealigning } from "heading";
import { bind } from "keys";
import { Listing } from "listing";
import { drawMismatchBar } from "mismatchbar";
import { Mismatches } from "mismatches";
import { showAlert, tell, telling } from "notices";
import * as player from "player";
import { followPointer } from "pointing";
import { isRange, onOtherTier } from "selection";
import { Speaker } from "speaker";
import { Store } from "store";
import { Transcript, textOf } from "transcript";

const POLL_MS = 1500;
const SMALL_ROWS = 3000;
const PATIENCE_MS = 400;
const NUDGE_SECONDS = 0.005;
const FINE_NUDGE_SECONDS = 0.001;

const store = new Store();
const desk = new Desk(store);
const aligner = new Aligner(store);
const transcript = new Transcript(desk, aligner);
const speaker = new Speaker(desk);
const listing = new Listing(telling(open));
const mismatches = new Mismatches({ desk, listing, transcript, aligner, open });
let revision = "";
let overwritten = [];
let silence = "";
let shownId = null;
let isChecking = false;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function open(row) {
  if (!row || store.refusal || !(await transcript.mayLeave())) return;
  listing.mark(row.id);
  const isOpen = await store.open(row.id);
  // The mark may have gone on to a row that is still being opened.
  if (!isOpen && listing.current === row.id && store.utterance) listing.mark(store.utterance.id);
}

function draw() {
  const { utterance } = store;
  drawAlert();
  if (!utterance) return;
  if (utterance.id !== shownId) {
    shownId = utterance.id;
    player.stop();
    tell("");
    desk.begin();
    listing.mark(utterance.id);
    history.replaceState(null, "", `#${encodeURIComponent(utterance.id)}`);
  }
  drawHeading(utterance);
  find("#undo").disabled = !store.canUndo;
  find("#redo").disabled = !store.canRedo;
  desk.draw();
  speaker.update();
  drawSaving();
  // A row must not go on looking like the next one to type into, or to settle.
  const row = listing.row(utterance.id);
  const isOutdated =
    (utterance.isStretch && row?.text !== utterance.text) || row?.mismatchCount !== utterance.mismatchCount;
  if (isOutdated && store.isSaved) poll();
}

function drawSaving() {
  let state = store.isSaved ? "Saved" : "Saving…";
  if (transcript.isTyped) state = "Typing not saved yet";
  if (aligner.isBusy) state = "Aligning…";
  if (store.refusal) state = "Not saved";
  find("#saved").textContent = state;
}

function drawAlert() {
  const [lost] = overwritten;
  if (store.refusal?.current) {
    const choices = { "Keep mine": () => store.insist(), "Take the other": () => store.giveUp() };
    const [mine, other] = [store.utterance, store.refusal.current].map((one) => `${one.speaker}: ${textOf(one.words)}`);
    const difference = mine === other ? "" : ` The other reads “${other}”`;
    showAlert(
      `Your change is not saved: another tab or program has changed this utterance meanwhile.${difference}`,
      choices,
    );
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
  if (store.utterance.id !== lost.id || transcript.isTyped) return;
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

/** Checking an open stretch dismisses it. */
async function check(checked) {
  if (isChecking) return;
  isChecking = true;
  try {
    if (!(await transcript.mayLeave())) return;
    store.change({ checked });
    if (!checked) return;
    if (store.utterance.isStretch) await store.saved().then(poll); // The rest of it may be a new row.
    await open(listing.neighbour(1));
  } finally {
    isChecking = false;
  }
}

async function checkTyped() {
  await transcript.submit();
  await check(true);
}

const undo = async () => (await transcript.mayLeave()) && store.undo();
const redo = async () => (await transcript.mayLeave()) && store.redo();

const tellUndoable = (message) => tell(message, { Undo: () => undo().then(() => tell("")) });

async function revert() {
  if (store.refusal || !(await transcript.mayLeave())) return;
  const before = store.utterance;
  store.change(before.model);
  if (store.utterance === before) tell("This is the model's version already.");
  else tellUndoable("Your changes to this utterance are taken back: this is the model's version.");
}

/** Around the edges that were moved, or else freely inside `range`. */
async function realign(range = null) {
  if (aligner.isBusy || !(await transcript.mayLeave())) return;
  if (!store.utterance.words.length) throw new Error("There are no words to align yet. Type them first.");
  await aligner.inTurn(async () => {
    const { arrivals } = store;
    const { words, units } = await aligner.retimed(textOf(store.utterance.words), { range });
    store.changeSince(arrivals, { words, units });
  });
}

async function realignIntoRange() {
  const { selection } = desk;
  if (!isRange(selection)) throw new Error("Select a range first: drag across the picture, or press [ and ].");
  const before = store.utterance;
  await realign(selection);
  if (store.utterance !== before) tellUndoable("All words of the utterance are moved into the range.");
}

const command = (keys, help, run, button) => ({ keys, help, run, button });
const single = (...parts) => ({ ...command(...parts), isSingle: true });
const anywhere = (made) => ({ ...made, worksInFields: true });
const commands = [
  command(["↓", "J"], "Next utterance", () => open(listing.neighbour(1)), "next"),
  command(["↑", "K"], "Previous utterance", () => open(listing.neighbour(-1)), "previous"),
  anywhere(command(["F3", "Ctrl+G"], "Next mismatch", () => mismatches.go(1), "next-mismatch")),
  anywhere(command(["Shift+F3", "Ctrl+Shift+G"], "Previous mismatch", () => mismatches.go(-1), "previous-mismatch")),
  anywhere(single(["F2"], "Accept it: delete the word, or type what is said", () => mismatches.accept(), "accept")),
  anywhere(single(["F4"], "Dismiss it: the transcript is right", () => mismatches.dismiss(), "dismiss")),
  command(["/"], "Search the list", () => find("#search").select()),
  command(["→"], "Next edge or word", () => desk.step(1)),
  command(["←"], "Previous edge or word", () => desk.step(-1)),
  command(["L"], "Between words and letters", () => desk.select(onOtherTier(desk.selection, desk.utterance))),
  command(["Esc"], "Select nothing", () => desk.select(null)),
  command(["Space"], "Play the selection, or stop", () => desk.playSelection(), "play"),
  command(["Shift+Space"], "Play the utterance", () => desk.playAll()),
  command(["B"], "Play what is before the selection", () => desk.playBeside(-1)),
  command(["A"], "Play what is after it", () => desk.playBeside(1)),
  command(["["], "Start a range at the cursor or selection", () => desk.markRange("start")),
  command(["]"], "End the range there", () => desk.markRange("end")),
  command(["Shift+←"], "Move the edge 5 ms earlier", () => desk.nudge(-NUDGE_SECONDS)),
  command(["Shift+→"], "Move it 5 ms later", () => desk.nudge(NUDGE_SECONDS)),
  command([","], "Move it 1 ms earlier", () => desk.nudge(-FINE_NUDGE_SECONDS)),
  command(["."], "Move it 1 ms later", () => desk.nudge(FINE_NUDGE_SECONDS)),
  command(["P"], "Open a pause at the edge", () => desk.openPause()),
  command(["Enter"], "Fix the transcript", () => transcript.enter()),
  command(["S"], "Give the line to another speaker", () => speaker.focus()),
  single(["R"], "Realign, keeping the edges that you moved", () => realign(), "realign"),
  single(["Shift+R"], "Move all words into the selected range", realignIntoRange, "realign-into"),
  single(["C"], "Check or dismiss it, and go on", () => check(!store.utterance.checked), "check"),
  single(["Ctrl+Enter"], "Save the typing, check, and go on", checkTyped),
  single(["M"], "Back to the model's version, unchecked", revert),
  command(["Ctrl+Z"], "Undo", undo, "undo"),
  command(["Ctrl+Shift+Z", "Ctrl+Y"], "Redo", redo, "redo"),
  command(["+", "="], "Zoom in", () => desk.zoom(2), "zoom-in"),
  command(["-"], "Zoom out", () => desk.zoom(1 / 2), "zoom-out"),
  command(["Z"], "Zoom to the selection", () => desk.zoomTo(desk.selectedSound)),
  command(["0"], "Show the whole utterance", () => desk.zoomTo(desk.extent), "zoom-all"),
  command(["PageDown"], "Later", () => desk.stage.pan(desk.stage.seconds / 2)),
  command(["PageUp"], "Earlier", () => desk.stage.pan(-desk.stage.seconds / 2)),
  command(["N"], "Narrow or wide band", () => desk.switchBand()),
  command(["?"], "Show the keys", () => find("#help").showModal(), "show-help"),
];

store.onChange = draw;
store.mayLeave = async () => (await transcript.mayLeave()) && !speaker.isTyped;
aligner.onChange = drawSaving;
transcript.onChange = drawSaving;
mismatches.onSettled = tellUndoable;
Object.assign(transcript.actions, { Tab: () => desk.playSelection(), "Ctrl+Enter": checkTyped });
desk.onDraw = () => {
  enableRealigning(store.utterance, desk.selection);
  drawMismatchBar(desk.utterance, desk.mismatch);
  transcript.update();
};
listing.onSearch = () => {
  desk.search = listing.search;
  if (store.utterance) desk.draw();
};
desk.stage.onPlayingChange = () => {
  find("#play").textContent = desk.stage.isPlaying ? "Stop" : "Play";
  find("#play").classList.toggle("playing", desk.stage.isPlaying);
};
bind(commands, { isReady: () => Boolean(store.utterance), isText: (...key) => transcript.claims(...key) });
followPointer(
  desk,
  telling((id) => open(listing.row(id))),
);
find("#search").addEventListener("keydown", (event) => {
  if (isComposing(event) || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.target.blur();
  telling(open)(listing.first());
});
addEventListener("beforeunload", (event) => {
  if (!store.isSaved || transcript.isTyped || speaker.isTyped) event.preventDefault();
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
