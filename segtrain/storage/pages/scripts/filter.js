// The search field of a report. It hides whatever is marked `findable` and lacks the text.
import { find, searchable } from "dom";

const field = find("#filter");
const textOf = (item) => [...item.querySelectorAll(".text")].map((part) => part.textContent).join(" ");
let items = null;

field.addEventListener("input", () => {
  items ??= [...document.querySelectorAll(".findable")].map((item) => [item, searchable(textOf(item))]);
  const wanted = searchable(field.value.trim());
  for (const [item, text] of items) item.hidden = !text.includes(wanted);
  const count = items.filter(([item]) => !item.hidden).length;
  find("#found").textContent = wanted ? `${count.toLocaleString("en")} found` : "";
});
