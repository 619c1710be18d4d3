// The search field of a report or the dictionary. It hides each `findable` that lacks a term, and marks the hits.
// A findable has its words in one element of the class `text`, and its id or speaker in others that are also `name`.
import { find } from "dom";
import { Entry, marked, markedName, Search } from "search";

const field = find("#filter");
let items = null;

function itemOf(root) {
  const words = find(".text:not(.name)", root);
  const names = [...root.querySelectorAll(".name")];
  const entry = new Entry(
    words?.textContent.split(" ") ?? [],
    names.map((name) => name.textContent),
  );
  return { root, words, names, entry, isMarked: false };
}

/** The words stay within their elements, such as those that show a mismatch. */
function markWords(words, hits) {
  for (const old of words.querySelectorAll("mark")) old.replaceWith(old.textContent);
  words.normalize();
  const walker = document.createTreeWalker(words, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  let number = 0;
  for (const text of texts) {
    const pieces = text.data
      .split(/( )/)
      .filter(Boolean)
      .map((piece) => {
        if (piece === " ") number++;
        return marked(piece, piece !== " " && hits?.has(number));
      });
    text.replaceWith(...pieces);
  }
}

function mark(item, hits) {
  const wasMarked = item.isMarked;
  item.isMarked = hits?.size > 0;
  if (!wasMarked && !item.isMarked) return;
  if (item.words) markWords(item.words, hits);
  for (const name of item.names) name.replaceChildren(markedName(name.textContent, hits));
}

field.addEventListener("input", () => {
  items ??= [...document.querySelectorAll(".findable")].map(itemOf);
  const entries = items.map((item) => item.entry);
  const search = new Search(field.value, entries);
  for (const item of items) {
    const hits = search.hitsIn(item.entry);
    item.root.hidden = !hits;
    mark(item, hits);
  }
  const count = items.filter((item) => !item.root.hidden).length;
  find("#found").textContent = search.isEmpty ? "" : `${count.toLocaleString("en")} found.${search.note}`;
});
