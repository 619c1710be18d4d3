// What the editor has to say: a line that passes, and an alert that stays until it is answered.
import { element, find } from "dom";

/** `choices` has an action for each button's label. */
export function tell(message, choices = {}) {
  find("#message").replaceChildren(message, ...buttonsFor(choices));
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

/** The second half of a double click is ignored, since it may land on the next question. */
function buttonsFor(choices) {
  return Object.entries(choices).map(([label, action]) =>
    element("button", { onclick: telling((event) => event.detail < 2 && action()) }, label),
  );
}

/** Without a message, the alert goes. */
export function showAlert(message, choices = {}) {
  const box = find("#alert");
  box.hidden = !message;
  if (box.firstChild?.textContent === message) return;
  box.replaceChildren(element("span", {}, message), ...buttonsFor(choices));
}
