// What is selected in the editor: a span `{tier, index}`, an edge `{tier, edge}`, a range `{start, end}`,
// a `{mismatch}`, or null.
import { clamp } from "dom";
import { edgesOf } from "edges";

export const isEdge = (selection) => selection?.edge !== undefined;
export const isRange = (selection) => Boolean(selection) && !selection.tier && !selection.mismatch;

/** Whether it is a range in which no word is said. */
export function isGap(selection, { words }) {
  const isInside = ({ start, end }) => selection.start < (start + end) / 2 && (start + end) / 2 < selection.end;
  return isRange(selection) && !words.some(isInside);
}

/** Sound that no transcript covered, and into which nothing has been typed. It may have been dismissed. */
export const isOpenStretch = ({ isStretch, words }) => Boolean(isStretch) && words.length === 0;

/** That mismatch among the utterance's own, if it is still open. */
export function stillOpen(mismatch, { mismatches }) {
  return mismatches.find((one) => JSON.stringify(one) === JSON.stringify(mismatch)) ?? null;
}

/** An edge gives the span that it belongs to. */
export function spanOf(selection, utterance) {
  if (selection?.mismatch) return stillOpen(selection.mismatch, utterance);
  if (!selection?.tier) return selection;
  return utterance[selection.tier][isEdge(selection) ? selection.edge >> 1 : selection.index] ?? null;
}

/** An edge starts where it ends. */
export function extentOf(selection, utterance) {
  const span = spanOf(selection, utterance);
  if (!span || !isEdge(selection)) return span;
  const time = selection.edge % 2 ? span.end : span.start;
  return { start: time, end: time };
}

/** Edges and spans in turn, with an edge that two spans share only once. */
function stopsOf(utterance, tier) {
  return utterance[tier].flatMap((span, index, spans) => {
    const start = index > 0 && spans[index - 1].end === span.start ? [] : [{ tier, edge: 2 * index }];
    return [...start, { tier, index }, { tier, edge: 2 * index + 1 }];
  });
}

function nearestStop(stops, utterance, { start, end }) {
  const distances = stops.map((stop) => {
    const extent = extentOf(stop, utterance);
    return Math.abs(extent.start - start) + Math.abs(extent.end - end);
  });
  return distances.indexOf(Math.min(...distances));
}

export function stepped(selection, utterance, step) {
  const stops = stopsOf(utterance, selection?.tier ?? "words");
  const extent = extentOf(selection, utterance);
  if (!extent) return stops.at(step > 0 ? 0 : -1) ?? null;
  return stops[clamp(nearestStop(stops, utterance, extent) + step, 0, stops.length - 1)] ?? null;
}

/** The same place among the letters, or among the words. */
export function onOtherTier(selection, utterance) {
  const stops = stopsOf(utterance, selection?.tier === "units" ? "words" : "units");
  const start = extentOf(selection, utterance)?.start ?? 0;
  return stops[nearestStop(stops, utterance, { start, end: start })] ?? selection;
}

/** The edge within `reach` seconds of that time. Of two at one time, it is the one on the side that was pointed at. */
export function edgeNear(utterance, tier, time, reach) {
  const times = edgesOf(utterance[tier]);
  const distances = times.map((one) => Math.abs(one - time));
  const least = Math.min(...distances);
  if (least > reach) return null;
  const first = distances.indexOf(least);
  return { tier, edge: time > times[first] ? distances.lastIndexOf(least) : first };
}
