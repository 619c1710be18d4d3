// Finds words, ids and speakers for the editor, the reports and the dictionary.
// Each term of a query is taken in the strictest way in which anything has it, so a whole word comes before a part.

const AROUND_A_WORD = /^(?:(?!:)[\p{P}\p{C}])+|(?:(?!:)[\p{P}\p{C}])+$/gu; // A colon may be a length mark.
const EVENT = /\[.*\]|\{.*\}|【.*】|\(\(.*\)\)/;
const DIACRITICS = /[\u0300-\u036f]|[\u1ab0-\u1aff]|[\u1dc0-\u1dff]|[\u20d0-\u20ff]|[\ufe20-\ufe2f]/g;
const UNSPACED_SCRIPTS = "Hani Hira Kana Yiii Thai Laoo Mymr Khmr Tale Talu Lana Tavt Bali Java".split(" ");
const UNSPACED = new RegExp(UNSPACED_SCRIPTS.map((script) => `\\p{Script=${script}}`).join("|"), "u");
const BETWEEN_NAME_PARTS = /[^\p{L}\p{M}\p{N}]+/u;
const LIKE_AN_ID = /[\d/_]/;

function remembering(compute) {
  const known = new Map();
  return (text) => known.get(text) ?? known.set(text, compute(text)).get(text);
}

/** What makes two tokens the same word. It is `Pronouncer.key` in Python, which gives the dictionary's headwords. */
export const keyOf = remembering((token) => {
  const bare = token.match(EVENT)?.[0] ?? (token.replace(AROUND_A_WORD, "") || token);
  return bare.normalize("NFD").toLowerCase().normalize("NFC").replaceAll("’", "'");
});

/** Also without diacritics, which are hard to type. */
const plainOf = remembering((token) => keyOf(token).normalize("NFD").replace(DIACRITICS, "").normalize("NFC"));

/** Something to be found: its words, and its names, such as its id and its speaker. */
export class Entry {
  #folded = new Map();

  constructor(words, names) {
    this.words = words;
    this.names = names;
  }

  foldedBy(fold) {
    if (!this.#folded.has(fold)) this.#folded.set(fold, this.words.map(fold));
    return this.#folded.get(fold);
  }
}

/** The numbers of the words that spell the term. In a script without spaces, several in a row may do so. */
function wordsWith(entry, term, fold, { mayStartInside, mayEndInside } = term) {
  const keys = entry.foldedBy(fold);
  const wanted = fold(term.text);
  if (!keys.join("").includes(wanted)) return [];
  const found = [];
  for (const [first, key] of keys.entries()) {
    const lastOffset = mayStartInside ? key.length - 1 : 0;
    let run = key;
    let stop = first + 1;
    while (term.isUnspaced && stop < keys.length && run.length < lastOffset + wanted.length) run += keys[stop++];
    for (let at = run.indexOf(wanted); 0 <= at && at <= lastOffset; at = run.indexOf(wanted, at + 1)) {
      const covered = [];
      let length = 0;
      for (let number = first; length < at + wanted.length; number++) {
        covered.push(number);
        length += keys[number].length;
      }
      if (mayEndInside || length === at + wanted.length) found.push(...covered);
    }
  }
  return found;
}

const partsOf = remembering((name) => ` ${plainOf(name).split(BETWEEN_NAME_PARTS).filter(Boolean).join(" ")} `);

/** From the strictest on. `find` gives the numbers of an entry's words, or its names, that have the term. */
const WAYS = [
  { find: (entry, term) => wordsWith(entry, term, keyOf) },
  {
    note: "is taken for an id or a speaker",
    find: (entry, term) => entry.names.filter((name) => partsOf(name).includes(partsOf(term.text))),
  },
  { note: "has other accents here", find: (entry, term) => wordsWith(entry, term, plainOf) },
  {
    note: "is only part of a word",
    find: (entry, term) => wordsWith(entry, term, plainOf, { mayStartInside: true, mayEndInside: true }),
  },
  {
    note: "is taken for part of an id",
    find: (entry, { text }) =>
      entry.names.filter((name) => LIKE_AN_ID.test(text) && plainOf(name).includes(plainOf(text))),
  },
  {
    // The dictionary of a transcript without spaces has a headword for each character.
    note: "is found by its characters",
    find: ({ words }, { text, isUnspaced }) =>
      isUnspaced && words.length === 1 && words[0] && text.includes(words[0]) ? [0] : [],
  },
];

function termsOf(query) {
  const typed = query.split(/[\s、。，！？]+/).filter((text) => plainOf(text).replaceAll("*", ""));
  return typed.map((text) => ({
    text: text.replace(/^\*+|\*+$/g, ""),
    mayStartInside: text.startsWith("*"),
    mayEndInside: text.endsWith("*"),
    isUnspaced: UNSPACED.test(text),
  }));
}

export class Search {
  /** Says which terms are not there as whole words, and how they were found instead. */
  note = "";
  #finders = [];

  /** `entries` are all that can be found, since they decide how each term is taken. */
  constructor(query, entries) {
    for (const term of termsOf(query)) {
      const way = WAYS.find(({ find }) => entries.some((entry) => find(entry, term).length));
      this.#finders.push((entry) => way?.find(entry, term) ?? []);
      if (way?.note) this.note += ` “${term.text}” ${way.note}.`;
    }
  }

  get isEmpty() {
    return this.#finders.length === 0;
  }

  /** Whether each of these words is a hit. */
  among(labels) {
    const entry = new Entry(labels, []);
    const hits = new Set(this.#finders.flatMap((find) => find(entry)));
    return labels.map((_, number) => hits.has(number));
  }

  /** The set of its words' numbers and its names that were found, or null unless it has every term. */
  hitsIn(entry) {
    const hits = this.#finders.map((find) => find(entry));
    return hits.every((found) => found.length) ? new Set(hits.flat()) : null;
  }
}

export function marked(text, isHit) {
  return isHit ? Object.assign(document.createElement("mark"), { textContent: text }) : text;
}

/** The children of an element that shows the entry's words, from the one with the number `first` on. */
export function markedWords(entry, hits, first = 0) {
  const shown = entry.words.flatMap((word, number) => (number < first ? [] : [" ", marked(word, hits?.has(number))]));
  return shown.slice(1);
}

export const markedName = (name, hits) => marked(name, hits?.has(name));
