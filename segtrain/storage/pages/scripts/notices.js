// What the editor has to say: a line that passes, and an alert that stays until it is answered.
import { element, find } from "dom";

export function tell(message) {
  find("#message").textContent = message;
}

/** An action for a button or a key. What goes wrong in it is told. */
export function telling(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      tell(error.message);
    }
  };
}

/** `choices` has an action for each button's label. Without a message, the alert goes. */
export function showAlert(message, choices = {}) {
  const box = find("#alert");
  box.hidden = !message;
  if (box.firstChild?.textContent === message) return;
  const buttons = Object.entries(choices).map(([label, action]) =>
    element("button", { onclick: telling(action) }, label),
  );
  box.replaceChildren(element("span", {}, message), ...buttons);
}
