// Binds the editor's commands to their keys and buttons, and lists them in its help.
import { element, find } from "dom";
import { tell, telling } from "notices";

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const SIGN = /^[!-/:-@[-`{-~0-9]$/;

/** Whether a sign needs Shift depends on the keyboard, so it does not count there. */
function nameOf(event) {
  // In another script, a letter goes by its place on the keyboard.
  const isForeignLetter = /^\P{ASCII}$/u.test(event.key) && event.code.startsWith("Key");
  const key = isForeignLetter ? event.code.slice(3) : (NAMES[event.key] ?? event.key);
  const control = event.ctrlKey || event.metaKey ? "Ctrl+" : "";
  const shift = event.shiftKey && !SIGN.test(key) ? "Shift+" : "";
  return control + shift + (key.length === 1 ? key.toUpperCase() : key);
}

function isMeantForControl(event) {
  if (event.target.closest("input, select, textarea, dialog")) return true;
  return event.target.matches("button:focus-visible") && [" ", "Enter"].includes(event.key);
}

/** Each command has `keys`, `help` and `run`, and may name the id of its `button`. */
export function bind(commands, isReady) {
  const byKey = new Map();
  for (const { keys, help, run, button } of commands) {
    const action = telling(() => {
      if (!isReady()) return;
      tell("");
      return run();
    });
    for (const key of keys) byKey.set(key, action);
    if (button) Object.assign(find(`#${button}`), { onclick: action, title: `${help} (${keys[0]})` });
    const shown = keys.map((key) => element("kbd", {}, key));
    find("#keys").append(element("div", {}, element("dt", {}, ...shown), element("dd", {}, help)));
  }
  addEventListener("keydown", (event) => {
    const action = byKey.get(nameOf(event));
    if (!action || event.altKey || isMeantForControl(event)) return;
    event.preventDefault();
    action();
  });
  // A clicked button must not keep the keys.
  addEventListener("click", (event) => {
    if (event.detail && event.target.matches("button")) event.target.blur();
  });
}
