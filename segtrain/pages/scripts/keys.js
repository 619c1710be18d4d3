// Binds the editor's commands to their keys and buttons, and lists them in its help.
import { element, find, isComposing } from "dom";
import { tell, telling } from "notices";

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const SIGN = /^[!-/:-@[-`{-~0-9]$/;

/** Whether a sign needs Shift depends on the keyboard, so it does not count there. */
export function nameOf(event) {
  // In another script, a letter goes by its place on the keyboard.
  const isForeignLetter = /^\P{ASCII}$/u.test(event.key) && event.code.startsWith("Key");
  const key = isForeignLetter ? event.code.slice(3) : (NAMES[event.key] ?? event.key);
  const control = event.ctrlKey || event.metaKey ? "Ctrl+" : "";
  const shift = event.shiftKey && !SIGN.test(key) ? "Shift+" : "";
  return control + shift + (key.length === 1 ? key.toUpperCase() : key);
}

function isMeantForControl(event, worksInFields) {
  if (event.target.closest("dialog")) return true;
  if (event.target.closest("input, select, textarea")) return !worksInFields || isComposing(event);
  return event.target.matches("button:focus-visible") && [" ", "Enter"].includes(event.key);
}

/**
 * Each command has `keys`, `help` and `run`. It may name the id of its `button`. One that `isSingle` is not repeated by
 * a held key or a double click, and one that `worksInFields` has keys that are never text.
 * `isText` says of a key that it is typing, and so no command.
 */
export function bind(commands, { isReady, isText }) {
  const byKey = new Map();
  for (const { keys, help, run, button, isSingle, worksInFields } of commands) {
    const action = telling((event) => {
      if (!isReady() || (isSingle && (event.repeat || event.detail > 1))) return;
      tell("");
      return run();
    });
    for (const key of keys) byKey.set(key, { action, worksInFields });
    if (button) Object.assign(find(`#${button}`), { onclick: action, title: `${help} (${keys[0]})` });
    const shown = keys.map((key) => element("kbd", {}, key));
    find("#keys").append(element("div", {}, element("dt", {}, ...shown), element("dd", {}, help)));
  }
  addEventListener("keydown", (event) => {
    const { action, worksInFields } = byKey.get(nameOf(event)) ?? {};
    if (isMeantForControl(event, worksInFields) || (isReady() && isText(event, Boolean(action)))) return;
    // Many keyboards need Alt for a bracket.
    if (!action || (event.altKey && !SIGN.test(event.key))) return;
    event.preventDefault();
    action(event);
  });
  returnKeysFromControls();
}

/** A control that the mouse has used gives the keys back at once. One that the keyboard uses does so on Esc. */
function returnKeysFromControls() {
  let isPointing = false;
  addEventListener("pointerdown", () => {
    isPointing = true;
  });
  addEventListener("keydown", (event) => {
    isPointing = false;
    if (event.key === "Escape" && !isComposing(event) && event.target.matches("input, select")) event.target.blur();
  });
  addEventListener("change", (event) => {
    if (isPointing && event.target.matches("select")) event.target.blur();
  });
  addEventListener("click", (event) => {
    if (event.detail && event.target.matches("button")) event.target.blur();
  });
  // Listening does not interrupt typing.
  find("#listening").addEventListener("mousedown", (event) => {
    if (document.activeElement.matches("textarea")) event.preventDefault();
  });
}
