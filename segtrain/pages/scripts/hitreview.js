// The page of segtrain review for a search. It moves on only when a decision is saved, so it shows what the file has.
import * as api from "api";
import { find } from "dom";
import { counted, drawLists, queryBeside } from "hitlists";
import { bind } from "keys";
import { showAlert, tell } from "notices";
import * as player from "player";
import { Stage } from "stage";

const CONTEXT_SECONDS = 0.7;
const SHOWN_SECONDS = 1.2;
const REACH_SECONDS = 15;

const sounds = new api.SoundCache();
const stage = new Stage(find("#stage"), soundOfHit);
/** The server's numbers for what this tab has decided. */
const steps = [];
let view = { revision: 0 };
let hit = null;
let withContext = true;
let turns = Promise.resolve();
let waitingCount = 0;
let failureCount = 0;

async function soundOfHit(start, end) {
  if (!hit) return null;
  const wanted = hit;
  const { recording, channel } = wanted;
  try {
    const sound = await sounds.covering({ recording, channel, id: JSON.stringify({ recording, channel }) }, start, end);
    return wanted === hit ? sound : null;
  } catch (error) {
    if (wanted === hit) find("#problem").textContent = `No sound: ${error.message}`;
    return null;
  }
}

function play(inContext) {
  const margin = inContext ? CONTEXT_SECONDS : 0;
  stage.play(Math.max(0, hit.start - margin), hit.end + margin);
}

function show(answer, plays = true) {
  const before = view.query;
  view = answer;
  hit = view.hits.find((one) => one.rank === view.rank) ?? null;
  drawLists(view, hit);
  player.stop();
  find("#problem").textContent = "";
  find("#undo").disabled = !steps.length;
  if (!hit) return;
  const { start, end } = hit;
  stage.forgetSound();
  stage.tiers = [{ kind: "words", name: "hit", spans: [{ label: view.query, start, end }] }];
  stage.bands = [{ kind: "selected", label: "", start, end }];
  stage.bounds = { start: Math.max(0, start - REACH_SECONDS), end: end + REACH_SECONDS };
  stage.show(start - SHOWN_SECONDS, end + SHOWN_SECONDS);
  if (before !== undefined && before !== view.query) tell(`Now: ${view.query}.`);
  if (plays) play(withContext);
}

const here = () => ({ since: view.revision, ...(hit && { query: view.query, rank: view.rank }) });
const refresh = async () => show(await api.get("hits", here()), false);

/** Keys take effect in their order. After a failure, those that wait are dropped: they were meant for later hits. */
function inTurn(action) {
  return (...values) => {
    const failuresBefore = failureCount;
    waitingCount++;
    turns = turns.then(async () => {
      try {
        if (failureCount === failuresBefore) await action(...values);
      } catch (error) {
        showAlert(error.message);
        await refresh().catch(() => {}); // The alert has said what is wrong.
        failureCount++;
      }
      waitingCount--;
    });
  };
}

async function open(place) {
  show(await api.get("hits", { since: view.revision, ...place }));
  showAlert("");
}

const openRank = (rank) => 0 <= rank && rank < view.count && open({ query: view.query, rank });
const openQuery = (query) => query !== undefined && open({ query });

async function save(path, body) {
  find("#saved").textContent = "Saving…";
  try {
    const answer = await api.post(path, {}, { ...here(), ...body });
    find("#saved").textContent = "Saved";
    showAlert("");
    return answer;
  } catch (error) {
    find("#saved").textContent = "Not saved";
    throw new Error(`Not saved. ${error.message}`);
  }
}

const hitsCounted = (count) => (count === 1 ? "1 hit" : `${counted(count)} hits`);

async function decide(decision, withRest = false) {
  const { query, rank } = view;
  const answer = await save("decision", { seen: hit, decision, with_rest: withRest });
  if (answer.changed) steps.push(answer.step);
  const isDone = !answer.total.undecided;
  show(answer, Boolean(decision) && !isDone);
  const what = withRest ? hitsCounted(answer.changed) : `hit ${counted(rank + 1)}`;
  const next = isDone ? " All hits are decided. Ctrl-C in the terminal ends the review, and shows how to export." : "";
  tell(`${query}: ${what} ${decision || "left undecided"}.${query === view.query ? next : ` Now: ${view.query}.`}`);
}

async function undo() {
  if (!steps.length) return tell("There is nothing to undo.");
  const answer = await save("undo", { step: steps.at(-1) });
  steps.pop();
  show(answer, answer.changed > 0);
  tell(
    answer.changed ? `${view.query}: undone for ${hitsCounted(answer.changed)}.` : "Not undone: it has changed since.",
  );
}

function switchContext() {
  withContext = !withContext;
  find("#with-context").ariaPressed = String(withContext);
  find("#play-other").textContent = withContext ? "Play the word alone" : "Play in context";
  play(withContext);
}

const command = (keys, help, run, button) => ({ keys, help, run: inTurn(run), button });
const single = (...parts) => ({ ...command(...parts), isSingle: true });
const commands = [
  single(["Y"], "Confirm the hit, and go on", () => decide("confirmed"), "confirm"),
  single(["N"], "Reject it, and go on", () => decide("rejected"), "reject"),
  single(["Shift+N"], "Reject the query's undecided hits from here on", () => decide("rejected", true), "reject-rest"),
  single(["U"], "Leave it undecided", () => decide(""), "clear"),
  command(["Ctrl+Z"], "Undo", undo, "undo"),
  command(["Space"], "Play it, or stop", () => (stage.isPlaying ? player.stop() : play(withContext)), "play"),
  command(["Shift+Space"], "Play it the other way: alone or in context", () => play(!withContext), "play-other"),
  single(["C"], "Whether hits play with their context", switchContext, "with-context"),
  command(["↓", "J"], "Next hit", () => openRank(view.rank + 1), "next"),
  command(["↑", "K"], "Previous hit", () => openRank(view.rank - 1), "previous"),
  command(["PageDown"], "Next page of hits", () => openRank(view.hits.at(-1).rank + 1), "worse"),
  command(["PageUp"], "Previous page of hits", () => openRank(view.hits[0].rank - 1), "better"),
  command(["→"], "Next query", () => openQuery(queryBeside(view.query, 1))),
  command(["←"], "Previous query", () => openQuery(queryBeside(view.query, -1))),
  command(["/"], "Find a query: type its first letters, and then Enter", () => find("#queries").focus()),
  command(["?"], "Show the keys", () => find("#help").showModal(), "show-help"),
];

bind(commands, { isReady: () => Boolean(hit), isText: () => false });
stage.onPlayingChange = () => {
  find("#play").textContent = stage.isPlaying ? "Stop" : "Play";
  find("#play").classList.toggle("playing", stage.isPlaying);
};
stage.strip.addEventListener("click", (event) => {
  if (event.target.closest("button")) play(false);
  else stage.toggle(stage.view.start, stage.view.end);
});
find("#rows").addEventListener("click", (event) => {
  const row = event.target.closest("[role=option]");
  if (row) inTurn(openRank)(Number(row.dataset.rank));
});
find("#queries").addEventListener("change", (event) => inTurn(openQuery)(event.target.value));
// In the list of queries, letters find a query. Among the hits, they are commands, also with a screen reader.
find("#queries").addEventListener("click", () => find("#rows").focus());
find("#queries").addEventListener("keydown", (event) => {
  if (["Enter", "Escape"].includes(event.key)) find("#rows").focus();
});
document.addEventListener("visibilitychange", () => document.hidden || inTurn(refresh)());
addEventListener("beforeunload", (event) => waitingCount && event.preventDefault());

// A browser plays nothing before the first key or click.
inTurn(async () => {
  await refresh();
  find("#rows").focus();
  if (hit) tell("Space plays the hit. Y confirms it and N rejects it, and then the next one plays.");
})();
