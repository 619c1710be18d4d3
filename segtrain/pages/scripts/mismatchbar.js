// What the editor says about mismatches below its picture: the buttons that settle one, and the line's marked text.
import { element, find } from "dom";

const KINDS = {
  unsaid: { accept: "delete it", dismiss: "it is said", about: ({ label }) => `“${label}” is written, but not said.` },
  unwritten: { accept: "type it", dismiss: "nothing to type", about: () => "This is said, but not written." },
  wrong: { accept: "retype it", dismiss: "it is said", about: ({ label }) => `Something else is said for “${label}”.` },
};

export const aboutMismatch = (mismatch) => KINDS[mismatch.kind].about(mismatch);

export const countedMismatches = (count) => `${count.toLocaleString("en")} mismatch${count === 1 ? "" : "es"}`;

/** `selected` is one of the utterance's mismatches, or nothing. */
export function drawMismatchBar(utterance, selected) {
  const kind = KINDS[selected?.kind];
  Object.assign(find("#accept"), { disabled: !kind, textContent: kind ? `Accept: ${kind.accept}` : "Accept" });
  Object.assign(find("#dismiss"), { disabled: !kind, textContent: kind ? `Dismiss: ${kind.dismiss}` : "Dismiss" });
  const text = find("#marked");
  text.hidden = !utterance.mismatches.length || !utterance.words.length;
  text.replaceChildren(...(text.hidden ? [] : markedText(utterance, selected)));
  const current = find(".current", text);
  if (current) text.scrollTop = current.offsetTop - text.clientHeight / 3;
}

/** Unsaid words are struck through, and the style sheet puts a gap mark where speech is unwritten. */
function markedText({ words, mismatches }, selected) {
  const labels = words.map((word) => word.label);
  const pieces = mismatches.flatMap((mismatch, number) => {
    const { kind, first, stop } = mismatch;
    const struck = element("s", {}, labels.slice(first, stop).join(" "));
    const mark = element("span", { className: `mismatch ${kind}`, title: aboutMismatch(mismatch) }, struck);
    mark.classList.toggle("current", mismatch === selected);
    mark.dataset.mismatch = number;
    return [labels.slice(mismatches[number - 1]?.stop ?? 0, first).join(" "), " ", mark, " "];
  });
  return [...pieces, labels.slice(mismatches.at(-1).stop).join(" ")];
}
