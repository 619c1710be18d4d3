// What the review of a search says in words: the queries with their progress, a page of hits, and the open hit.
import { element, find } from "dom";

const BADGES = { confirmed: "ok", rejected: "doubtful", "": "quiet" };
const options = new Map();

export const counted = (number) => number.toLocaleString("en");

const badgeOf = ({ decision }) => ({ className: BADGES[decision], textContent: decision || "undecided" });
const progressOf = ({ confirmed, rejected, undecided }) =>
  `${counted(confirmed)} confirmed, ${counted(rejected)} rejected, ${counted(undecided)} left`;
const placeOf = ({ recording, channel, start }) =>
  `${recording}${channel ? `, channel ${channel}` : ""}, at ${start.toFixed(2)} s`;

function factsOf(hit, { count }) {
  const origin = hit.isEarlier ? ", from an earlier search" : "";
  return `Hit ${counted(hit.rank + 1)} of ${counted(count)}${origin}, score ${hit.score.toFixed(2)}, in ${placeOf(hit)}`;
}

/** Only the queries that have changed are touched, since there may be thousands. */
function drawQueries({ isWhole, tallies, query, total }) {
  if (isWhole) options.clear();
  for (const tally of tallies) {
    if (!options.has(tally.query)) options.set(tally.query, element("option", { value: tally.query }));
    const progress = tally.undecided ? `${counted(tally.undecided)} left` : "done";
    // The mark keeps the figures in their order after a word that is written from right to left.
    const textContent = `${tally.query}\u200e: ${progress}, ${counted(tally.confirmed)} confirmed`;
    Object.assign(options.get(tally.query), { textContent, title: progressOf(tally) });
  }
  if (isWhole) {
    const all = new DocumentFragment();
    for (const option of options.values()) all.append(option);
    find("#queries").replaceChildren(all);
  }
  // While the keys move through the list, an answer may be for the query before.
  if (isWhole || !find("#queries").matches(":focus")) find("#queries").value = query;
  find("#tally").textContent = `In all: ${progressOf(total)}`;
}

function rowOf(hit, isOpen) {
  const heading = `${counted(hit.rank + 1)}. score ${hit.score.toFixed(2)}`;
  const row = element(
    "div",
    { id: `hit-${hit.rank}`, role: "option", ariaSelected: String(isOpen) },
    element("div", {}, element("span", {}, heading), element("span", badgeOf(hit))),
    element("div", { className: "id" }, placeOf(hit)),
  );
  row.dataset.rank = hit.rank;
  return row;
}

/** `hit` is the open one among the view's hits. */
export function drawLists(view, hit) {
  drawQueries(view);
  find("#rows").replaceChildren(...view.hits.map((one) => rowOf(one, one === hit)));
  find("#paging").hidden = !hit || view.count === view.hits.length;
  find("#query").textContent = view.query ?? "No hits";
  find("#facts").textContent = hit ? factsOf(hit, view) : "The search found nothing. Its report.html may say why.";
  if (!hit) return;
  Object.assign(find("#state"), badgeOf(hit));
  find("#rows").setAttribute("aria-activedescendant", `hit-${hit.rank}`);
  find("#rows").ariaLabel = `Hits of ${view.query}, best first`;
  find(`#hit-${hit.rank}`).scrollIntoView({ block: "nearest" });
  find("#better").disabled = view.hits[0].rank === 0;
  find("#worse").disabled = view.hits.at(-1).rank === view.count - 1;
}

/** The query before or after this one, if there is one. */
export function queryBeside(query, step) {
  const option = options.get(query);
  return (step > 0 ? option.nextElementSibling : option.previousElementSibling)?.value;
}
