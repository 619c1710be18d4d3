// Mismatches on a picture. Each has a `kind`, a `start`, an `end` and a `label`, from review/mismatch_places.py.
import { element } from "dom";
import { isInView, place } from "tiers";

const CONTEXT_SECONDS = 0.6;
const LEVELS = 2; // Neighbours' flags stand at different heights, so that both can be read.
const PREFIXES = { unsaid: "not said: ", wrong: "wrong: " };

/** What to play, since an unsaid word has no sound of its own. */
export function withContext({ start, end }, bounds) {
  return { start: Math.max(bounds.start, start - CONTEXT_SECONDS), end: Math.min(bounds.end, end + CONTEXT_SECONDS) };
}

/** A line for unsaid words, or a band for speech, with a flag that can be clicked. */
export function markerElements(mismatches, view) {
  return mismatches.flatMap((mismatch, number) => {
    if (!isInView(mismatch, view)) return [];
    const { kind, label, isSelected } = mismatch;
    const content = kind in PREFIXES ? [PREFIXES[kind], element("s", { dir: "auto" }, label)] : [label];
    const flag = element("button", { tabIndex: -1 }, ...content);
    flag.dataset.mismatch = number;
    flag.style.setProperty("--level", number % LEVELS);
    const marker = element("div", { className: `marker ${kind}` }, flag);
    marker.classList.toggle("current", Boolean(isSelected));
    marker.classList.toggle("leftward", mismatch.start - view.start > 3 * (view.end - mismatch.start));
    return place(marker, mismatch, view);
  });
}
