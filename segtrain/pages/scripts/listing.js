// The editor's list of all utterances. Only the rows in sight are elements, so its length does not matter.
import { element, find } from "dom";
import { badgeOf } from "heading";
import { countedMismatches } from "mismatchbar";
import { Entry, markedName, markedWords, Search } from "search";

const ROW_PIXELS = 48;
const WORDS_BEFORE_HIT = 2; // A row shows only the start of its text.

const FILTERS = {
  all: () => true,
  unchecked: (row) => !row.checked,
  doubtful: (row) => row.status !== "ok",
  mismatches: (row) => row.mismatchCount > 0,
  edited: (row) => row.edited,
  checked: (row) => row.checked,
};

const byDoubt = (one, other) => one.checked - other.checked || one.rank - other.rank;

/** The recordings keep their order. Rows that came later, such as the rest of a stretch, go to their times. */
function inCorpusOrder(rows) {
  const ranks = new Map();
  for (const { recording } of rows) if (!ranks.has(recording)) ranks.set(recording, ranks.size);
  return rows.sort((one, other) => ranks.get(one.recording) - ranks.get(other.recording) || one.start - other.start);
}

function entryOf(row) {
  row.entry ??= new Entry(row.text.split(" "), [row.id, row.speaker]);
  return row.entry;
}

export class Listing {
  current = null;
  search = new Search("", []);
  onSearch = () => {};
  #rows = new Map();
  #shown = [];
  #scroller = find("#rows");
  #spacer = find("#rows > div");

  constructor(onChoice) {
    for (const control of ["#search", "#show", "#order"]) find(control).addEventListener("input", () => this.arrange());
    this.#scroller.addEventListener("scroll", () => this.#draw());
    this.#scroller.addEventListener("click", (event) => {
      const id = event.target.closest("[role=option]")?.dataset.id;
      if (id !== undefined) onChoice(this.#rows.get(id));
    });
    new ResizeObserver(() => this.#draw()).observe(this.#scroller);
  }

  get size() {
    return this.#rows.size;
  }

  row(id) {
    return this.#rows.get(id);
  }

  /** Rows keep their places until the list is arranged again, so that none moves under the hand. */
  take(rows, isWhole) {
    if (!rows.length && !isWhole) return; // Drawing anew would swallow a click that is under way.
    const added = rows.filter((row) => !this.#rows.has(row.id));
    if (isWhole) this.#rows.clear();
    for (const row of rows) this.#rows.set(row.id, row);
    if (isWhole) this.#shown = this.#shown.filter((id) => this.#rows.has(id));
    if (isWhole && !this.#shown.length) return this.arrange();
    // What is left of a stretch comes next after the line that was typed into it.
    const next = this.#shown.indexOf(this.current) + 1;
    if (added.length) this.#shown = [this.#shown.slice(0, next), this.#listed(added), this.#shown.slice(next)].flat();
    this.#draw();
  }

  arrange() {
    const all = [...this.#rows.values()];
    const query = find("#search").value;
    this.search = new Search(query, query ? all.map(entryOf) : []);
    find("#search-note").textContent = this.search.note;
    this.#shown = this.#listed(all);
    this.#scroller.scrollTop = 0;
    this.#draw();
    this.onSearch();
  }

  /** The ids of those that the controls let through, in the chosen order. */
  #listed(rows) {
    const allowed = rows.filter(FILTERS[find("#show").value]);
    const found = this.search.isEmpty ? allowed : allowed.filter((row) => this.search.hitsIn(entryOf(row)));
    const ordered = find("#order").value === "doubt" ? found.sort(byDoubt) : inCorpusOrder(found);
    return ordered.map((row) => row.id);
  }

  first() {
    return this.#rows.get(this.#shown[0]);
  }

  neighbour(step) {
    const position = this.#shown.indexOf(this.current);
    return position < 0 ? this.first() : this.#rows.get(this.#shown[position + step]);
  }

  /** All listed rows but the current one, from its neighbour on and round the end of the list. */
  othersInTurn(step) {
    const ids = step > 0 ? this.#shown : this.#shown.toReversed();
    const position = ids.indexOf(this.current);
    return [...ids.slice(position + 1), ...ids.slice(0, Math.max(0, position))].map((id) => this.#rows.get(id));
  }

  mark(id) {
    this.current = id;
    const top = this.#shown.indexOf(id) * ROW_PIXELS;
    const scroller = this.#scroller;
    if (top >= 0 && top < scroller.scrollTop) scroller.scrollTop = top;
    scroller.scrollTop = Math.max(scroller.scrollTop, top + ROW_PIXELS - scroller.clientHeight);
    this.#draw();
  }

  #draw() {
    const first = Math.floor(this.#scroller.scrollTop / ROW_PIXELS);
    const ids = this.#shown.slice(first, first + Math.ceil(this.#scroller.clientHeight / ROW_PIXELS) + 1);
    this.#spacer.style.height = `${this.#shown.length * ROW_PIXELS}px`;
    this.#spacer.style.paddingTop = `${first * ROW_PIXELS}px`;
    this.#spacer.replaceChildren(...ids.map((id) => this.#rowElement(this.#rows.get(id))));
    let checked = 0;
    let mismatchCount = 0;
    for (const row of this.#rows.values()) {
      checked += row.checked;
      mismatchCount += row.mismatchCount;
    }
    find("#mismatch-tally").textContent = `${countedMismatches(mismatchCount)} left`;
    const [shown, all] = [this.#shown.length, this.#rows.size].map((count) => count.toLocaleString("en"));
    find("#tally").textContent = `${shown === all ? all : `${shown} of ${all}`} listed, ${checked} checked`;
  }

  #rowElement(row) {
    const isOpen = row.isStretch && !row.text;
    const state = badgeOf({ ...row, status: row.edited ? "edited" : row.status }, isOpen);
    const badge = element(
      "span",
      { className: state.className },
      state.text === "ok" ? row.confidence.toFixed(2) : state.text,
    );
    const hits = this.search.hitsIn(entryOf(row));
    const firstHit = entryOf(row).words.findIndex((_, number) => hits?.has(number));
    const first = Math.max(0, firstHit - WORDS_BEFORE_HIT);
    const absence = isOpen ? `(${(row.end - row.start).toFixed(1)} s of sound)` : "(no words)";
    const words = row.text ? markedWords(entryOf(row), hits, first) : [absence];
    const text = element("div", { className: "said", dir: "auto" }, first ? "… " : "", ...words);
    const heading = element("div", {}, element("span", { className: "id" }, markedName(row.id, hits)), badge);
    if (row.mismatchCount && !isOpen) {
      const title = countedMismatches(row.mismatchCount);
      badge.before(element("span", { className: "mismatch-count", title, ariaLabel: title }, `≠ ${row.mismatchCount}`));
    }
    const made = element("div", { title: `${row.id}\n${row.text}` }, heading, text);
    made.setAttribute("role", "option");
    made.setAttribute("aria-selected", row.id === this.current);
    made.dataset.id = row.id;
    return made;
  }
}
