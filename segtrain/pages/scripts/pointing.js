// The mouse on the editor's stage: an edge is dragged, a span is clicked, and a range is swept out.
import { clamp, find, followDrag } from "dom";
import { moveEdge } from "edges";
import { tell } from "notices";
import { edgeNear, spanOf } from "selection";

const REACH_PIXELS = 5;
const NARROW_PIXELS = 4 * REACH_PIXELS; // The edges' reach takes half of such a span, or all of it.
const LEAST_DRAG_PIXELS = 3;

/** `onNearby` gets the id of another utterance whose word was clicked. */
export function followPointer(desk, onNearby) {
  const { stage } = desk;
  const tierAt = (event) => event.target.closest(".tier")?.dataset.kind;
  const flagAt = (event) => event.target.closest("[data-mismatch]");
  const edgeAt = (event) => {
    if (!desk.utterance || tierAt(event) === "nearby" || flagAt(event)) return null;
    const reach = (REACH_PIXELS * stage.seconds) / stage.strip.clientWidth;
    return edgeNear(desk.utterance, tierAt(event) ?? "words", stage.timeAt(event.clientX), reach);
  };

  find("#marked").addEventListener("click", (event) => {
    if (flagAt(event)) desk.playMismatch(flagAt(event).dataset.mismatch);
  });
  stage.strip.addEventListener("pointermove", (event) => {
    if (!event.buttons) stage.strip.classList.toggle("at-edge", Boolean(edgeAt(event)));
  });
  // Listening does not interrupt typing, but taking an edge does.
  stage.strip.addEventListener("mousedown", (event) => {
    if (document.activeElement.matches("textarea") && !edgeAt(event)) event.preventDefault();
  });
  stage.strip.addEventListener("pointerdown", (press) => {
    if (press.button !== 0 || !desk.utterance) return;
    const flag = flagAt(press);
    if (flag) return desk.playMismatch(flag.dataset.mismatch);
    const edge = edgeAt(press);
    const tier = tierAt(press);
    const { index } = press.target.dataset;
    const playSpan = () => {
      desk.select({ tier, index: Number(index) });
      const span = spanOf(desk.selection, desk.utterance);
      stage.play(span.start, span.end);
    };
    if (edge) {
      const isOnNarrowSpan = index !== undefined && press.target.offsetWidth < NARROW_PIXELS;
      dragEdge(desk, edge, press, isOnNarrowSpan ? playSpan : null);
    } else if (index === undefined) {
      sweepRange(desk, press);
    } else if (tier === "nearby") {
      onNearby(desk.utterance.nearby[index].utterance);
    } else {
      playSpan();
    }
  });
}

/** Calls `move` only once the pointer has gone further than a click's trembling. */
function afterSlack(press, move) {
  let hasMoved = false;
  return (event) => {
    hasMoved ||= Math.abs(event.clientX - press.clientX) >= LEAST_DRAG_PIXELS;
    if (hasMoved) move(event);
  };
}

function timeInView(stage, event) {
  return clamp(stage.timeAt(event.clientX), stage.view.start, stage.view.end);
}

/** `onClick` is for a press that ends without a drag. */
function dragEdge(desk, selection, press, onClick) {
  const { stage, store } = desk;
  const grabbed = store.utterance;
  desk.select(selection);
  followDrag(stage.strip, press, {
    move: afterSlack(press, (event) => {
      desk.preview = moveEdge(grabbed, selection.tier, selection.edge, timeInView(stage, event), event.shiftKey);
      desk.draw();
    }),
    release: (event) => {
      const { preview } = desk;
      desk.preview = null;
      if (preview && event.type === "pointerup" && store.utterance.id === grabbed.id) {
        tell(""); // It may offer to undo the change before this one.
        store.change(preview);
      }
      if (!preview && event.type === "pointerup") onClick?.();
      desk.draw();
    },
  });
}

function sweepRange(desk, press) {
  const { stage } = desk;
  const anchor = timeInView(stage, press);
  desk.select(null);
  followDrag(stage.strip, press, {
    move: afterSlack(press, (event) => {
      const time = timeInView(stage, event);
      desk.select({ start: Math.min(anchor, time), end: Math.max(anchor, time) });
    }),
    release: () => {
      const { start, end } = desk.selection ?? { start: anchor, end: stage.view.end };
      if (desk.selection) stage.play(start, end);
      else stage.toggle(start, end);
    },
  });
}
