// Moving edges. Edge 2i is where span i starts, and edge 2i + 1 is where it ends. Nothing is changed in place.
import { clamp } from "dom";

const SHORTEST_SECONDS = 0.005;
const TOGETHER_SECONDS = 0.0015; // Bare punctuation lasts a millisecond, and goes along with the edge beside it.
const NEW_PAUSE_SECONDS = 0.05;

export const edgesOf = (spans) => spans.flatMap((span) => [span.start, span.end]);
const rounded = (time) => Math.round(time * 1000) / 1000;
const middleOf = (span) => (span.start + span.end) / 2;
const isEnd = (edge) => edge % 2 === 1;

function withEdges(spans, times) {
  return spans.map((span, index) => ({ ...span, start: times[2 * index], end: times[2 * index + 1] }));
}

/** The first and the last of the edges that stand together with this one. */
function groupOf(times, edge) {
  let first = edge;
  let last = edge;
  while (first > 0 && times[first] - times[first - 1] < TOGETHER_SECONDS) first--;
  while (last + 1 < times.length && times[last + 1] - times[last] < TOGETHER_SECONDS) last++;
  return [first, last];
}

/** As far as its neighbours let it. An edge that goes `alone` leaves a pause behind it. */
function moved(spans, edge, time, room, alone) {
  const times = edgesOf(spans);
  const [first, last] = alone ? [edge, edge] : groupOf(times, edge);
  const earliest = first === 0 ? room.start : times[first - 1] + (isEnd(first) ? SHORTEST_SECONDS : 0);
  const latest = last + 1 === times.length ? room.end : times[last + 1] - (isEnd(last) ? 0 : SHORTEST_SECONDS);
  const shift = clamp(
    rounded(time) - times[edge],
    Math.min(0, earliest - times[first]),
    Math.max(0, latest - times[last]),
  );
  for (let index = first; index <= last; index++) times[index] = Math.round((times[index] + shift) * 1e6) / 1e6;
  return withEdges(spans, times);
}

/** They fill it. Their inner edges stay if it still holds them, and otherwise keep their proportions. */
function fitted(units, word) {
  let times = edgesOf(units);
  const [start, end] = [times[0], times.at(-1)];
  if (units.length > 1 && (times[1] <= word.start || word.end <= times.at(-2))) {
    const scale = (word.end - word.start) / (end - start);
    times = times.map((time) => rounded(word.start + scale * (time - start)));
  }
  return withEdges(units, [word.start, ...times.slice(1, -1), word.end]);
}

function withWords(utterance, words) {
  let units = utterance.units;
  for (const [index, word] of words.entries()) {
    const before = utterance.words[index];
    if (word.start === before.start && word.end === before.end) continue;
    const own = utterance.units.filter((unit) => before.start <= middleOf(unit) && middleOf(unit) < before.end);
    if (own.length) units = units.toSpliced(utterance.units.indexOf(own[0]), own.length, ...fitted(own, word));
  }
  return { words, units };
}

/** Returns the new `words` and `units`. The outer edge of a word's first or last unit is the word's own. */
export function moveEdge(utterance, tier, edge, time, alone = false) {
  let wordEdge = edge;
  if (tier === "units") {
    const old = edgesOf(utterance.units)[edge];
    wordEdge = edgesOf(utterance.words).findIndex((one, index) => one === old && isEnd(index) === isEnd(edge));
  }
  if (wordEdge < 0) return { words: utterance.words, units: moved(utterance.units, edge, time, utterance.room, false) };
  return withWords(utterance, moved(utterance.words, wordEdge, time, utterance.room, alone));
}

/** The word gives up some of its time. */
export function openPause(utterance, tier, edge) {
  const span = utterance[tier][edge >> 1];
  const seconds = Math.min(NEW_PAUSE_SECONDS, (span.end - span.start) / 2);
  return moveEdge(utterance, tier, edge, isEnd(edge) ? span.end - seconds : span.start + seconds, true);
}
