// Small helpers for the pages. Text always goes in as text, never as markup.

const INPUT_METHOD_KEY_CODE = 229;

export const find = (selector, root = document) => root.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);

/** Whether a key belongs to an input method. Safari ends the composition before the Enter that confirms it. */
export const isComposing = (event) => event.isComposing || event.keyCode === INPUT_METHOD_KEY_CODE;

/** Follows one press of a pointer until it is let go or taken away. */
export function followDrag(target, press, { move, release = () => {} }) {
  const following = new AbortController();
  const finish = (event) => {
    following.abort();
    release(event);
  };
  target.setPointerCapture(press.pointerId);
  target.addEventListener("pointermove", move, { signal: following.signal });
  target.addEventListener("pointerup", finish, { signal: following.signal });
  target.addEventListener("pointercancel", finish, { signal: following.signal });
}
