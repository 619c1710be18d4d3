// Labelled spans, edges and the ruler, as elements that stand at their times in a view.
import { clamp, element } from "dom";

const FONT_PIXELS = 15;
const SMALLEST_FONT_PIXELS = 10; // A label that is still too wide wraps.
const UNREADABLE_FONT_PIXELS = 4; // One that would need less is left out.
const NARROWEST_PIXELS = 1.5;
const TICK_PIXELS = 90;
const LEAST_SURE_CONFIDENCE = 0.5;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `${FONT_PIXELS}px system-ui, sans-serif`;

const shareOf = (time, view) => (time - view.start) / (view.end - view.start);

export const isInView = (span, view) => span.start <= view.end && view.start <= span.end;

/** Only the part in view, so that its label can be seen. Returns the element. */
export function place(target, span, view) {
  const [left, right] = [span.start, span.end].map((time) => clamp(shareOf(time, view), 0, 1));
  target.style.left = `${100 * left}%`;
  target.style.width = `${100 * (right - left)}%`;
  return target;
}

export function spanElements(spans, view, pixels) {
  const made = [];
  for (const [index, span] of spans.entries()) {
    const width = pixels * (Math.min(1, shareOf(span.end, view)) - Math.max(0, shareOf(span.start, view)));
    if (width < NARROWEST_PIXELS) continue;
    const name = span.speaker ? `${span.label} (${span.speaker})` : span.label;
    const isUnsure = span.confidence < LEAST_SURE_CONFIDENCE;
    const doubt = isUnsure ? `, confidence ${span.confidence.toFixed(2)}` : "";
    const title = `${name}: ${span.start.toFixed(3)} to ${span.end.toFixed(3)} s${doubt}`;
    const button = element("button", { title, tabIndex: -1, dir: "auto" }, span.label);
    const fitting = (FONT_PIXELS * (width - 4)) / ruler.measureText(span.label).width;
    if (fitting < UNREADABLE_FONT_PIXELS) button.style.color = "transparent";
    button.style.fontSize = `${clamp(fitting, SMALLEST_FONT_PIXELS, FONT_PIXELS)}px`;
    button.dataset.index = index;
    button.classList.toggle("unsure", isUnsure);
    button.classList.toggle("found", Boolean(span.isFound));
    made.push(place(button, span, view));
  }
  return made;
}

/** `lines` have a `time` and a `kind`, which is their class. */
export function lineElements(lines, view) {
  const visible = lines.filter(({ time }) => view.start <= time && time <= view.end);
  return visible.map(({ time, kind }) => place(element("i", { className: kind }), { start: time, end: time }, view));
}

export function tickElements(view, pixels) {
  const leastStep = ((view.end - view.start) * TICK_PIXELS) / pixels;
  const exponent = Math.floor(Math.log10(leastStep));
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** exponent).find((one) => one >= leastStep);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const made = [];
  for (let number = Math.ceil(view.start / step); number * step < view.end - step / 2; number++) {
    const span = { start: number * step, end: (number + 1) * step };
    made.push(place(element("span", {}, `${span.start.toFixed(decimals)} s`), span, view));
  }
  return made;
}
