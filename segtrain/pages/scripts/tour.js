// Leads a report's reader from one mismatch to the next, and plays each with some context.
import { playOnCard } from "cards";
import { CANNOT_PLAY } from "clips";
import { find } from "dom";
import { withContext } from "markers";
import * as player from "player";

const allShown = () => [...document.querySelectorAll(".findable:not([hidden]) .mismatch")];
const current = () => find(".findable:not([hidden]) .mismatch.current");

function say(text) {
  find("#tour-status").textContent = text;
}

function visit(mark) {
  find(".mismatch.current")?.classList.remove("current");
  mark.classList.add("current");
  const marks = allShown();
  say(`${(marks.indexOf(mark) + 1).toLocaleString("en")} of ${marks.length.toLocaleString("en")}`);
  const root = mark.closest(".findable");
  root.scrollIntoView({ block: "nearest" });
  const number = [...root.querySelectorAll(".mismatch")].indexOf(mark);
  if (!playOnCard(root, number)) playFromRecording(root, mark);
}

/** For a row, or for what lies outside a card's excerpt. */
function playFromRecording(root, { dataset }) {
  const file = find("[data-file]", root)?.dataset.file;
  player.stop();
  if (!file) return find("#tour-status").append(". Hear this one with segtrain review.");
  const extent = { start: Number(dataset.start), end: Number(dataset.end) };
  const { start, end } = withContext(extent, { start: 0, end: Infinity });
  player.playFile(`${file}#t=${start.toFixed(3)},${end.toFixed(3)}`, {
    onEnd: () => {},
    onFailure: () => say(CANNOT_PLAY),
  });
}

/** It goes round at the ends. */
function go(step) {
  const marks = allShown();
  if (!marks.length) return say("The search has found no mismatch.");
  const position = marks.indexOf(current());
  visit(position < 0 ? marks.at(step > 0 ? 0 : -1) : marks.at((position + step) % marks.length));
}

const hearAgain = () => (current() ? visit(current()) : go(1));

find("#previous-mismatch").addEventListener("click", () => go(-1));
find("#next-mismatch").addEventListener("click", () => go(1));
find("#hear-mismatch").addEventListener("click", hearAgain);
document.addEventListener("click", (event) => {
  const number = event.target.closest("[data-mismatch]")?.dataset.mismatch;
  const flagged = number && event.target.closest(".card").querySelectorAll(".mismatch")[number];
  const mark = flagged || event.target.closest(".findable .mismatch");
  if (mark) visit(mark);
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const letter = event.target.matches("input") ? "" : event.key.toLowerCase();
  if (event.key === "F3" || letter === "n") go(event.shiftKey ? -1 : 1);
  else if (letter === "h") hearAgain();
  else return;
  event.preventDefault();
});
