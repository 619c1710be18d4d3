// Saves the words that were typed beside the types, and warns before they would be lost.
import { element, find } from "dom";

let isSaved = true;
const quoted = (word) => `"${word.replace(/^[=+@-]/, "'$&").replaceAll('"', '""')}"`;

find("#types").addEventListener("input", () => {
  isSaved = false;
});
addEventListener("beforeunload", (event) => {
  if (!isSaved) event.preventDefault();
});
find("#save-names").addEventListener("click", () => {
  const filled = [...document.querySelectorAll("#types input")].filter((input) => input.value.trim());
  const rows = filled.map((input) => `${input.name},${quoted(input.value.trim())}\n`);
  const href = URL.createObjectURL(new Blob(["\ufefftype,word\n", ...rows], { type: "text/csv" }));
  element("a", { href, download: "names.csv" }).click();
  isSaved = true;
});
