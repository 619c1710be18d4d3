// What the editor says about the open utterance above its picture, and which buttons suit it.
import { find } from "dom";
import { isOpenStretch, isRange } from "selection";

const ABOUT_OPEN =
  "No transcript covers this sound. Type what is said, or dismiss it if there is nothing to transcribe.";
const ABOUT_DISMISSED = "Nothing is left to transcribe here.";

/** The badge of an utterance, or of its row in the list. */
export function badgeOf({ checked, status }, isOpen) {
  if (isOpen)
    return checked ? { className: "checked", text: "dismissed" } : { className: "doubtful", text: "no transcript" };
  return checked ? { className: "checked", text: "checked" } : { className: status, text: status };
}

export function drawHeading(utterance) {
  const { checked, start, end } = utterance;
  const isOpen = isOpenStretch(utterance);
  const { className, text } = badgeOf(utterance, isOpen);
  Object.assign(find("#state"), { className, textContent: text });
  find("#id").textContent = utterance.id;
  const facts = isOpen
    ? [`${(end - start).toFixed(1)} s long`]
    : [utterance.speaker, `confidence ${utterance.confidence.toFixed(2)}`, utterance.edited && "edited"];
  find("#facts").textContent = facts.filter(Boolean).join(" · ");
  const reason = isOpen ? (checked ? ABOUT_DISMISSED : ABOUT_OPEN) : utterance.reason;
  find("#reason").textContent = utterance.problem ? `No sound: ${utterance.problem}` : reason;
  const [toCheck, toUncheck] = isOpen ? ["Dismiss", "Bring back"] : ["Check", "Uncheck"];
  find("#check").textContent = checked ? toUncheck : toCheck;
}

export function enableRealigning({ words }, selection) {
  find("#realign").disabled = !words.length;
  find("#realign-into").disabled = !words.length || !isRange(selection);
}
