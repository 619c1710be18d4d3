"""Measures how far word edges move when the numbers of an English transcript are written in digits.

    python -m benchmarks.digits FOLDER

The folder is a corpus with its numbers spelt out, such as AN4's `test` or `train`. It needs no reference times: a token
in digits is compared with the first start and the last end that `segtrain align` gives its words when they are spelt
out. Only utterances with a number count, and one that either text leaves untimed is a miss.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import argument_parser, header, row, segtrain, workplace
from benchmarks.corpus import Word, read_corpus, read_ctm, write_corpus

TOLERANCE_MS = 50

# Each kind of word has a letter, so that a regular expression can find the numbers.
KINDS = {
    "d": ("one two three four five six seven eight nine", range(1, 10)),
    "t": ("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen", range(10, 19)),
    "n": ("nineteen", [19]),
    "y": ("twenty thirty forty fifty sixty seventy eighty ninety", range(20, 100, 10)),
    "D": ("first second third fourth fifth sixth seventh eighth ninth", range(1, 10)),
    "T": ("tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth", range(10, 19)),
    "N": ("nineteenth twentieth thirtieth", [19, 20, 30]),
    "z": ("zero", [0]),
    "o": ("oh", [0]),
    "h": ("hundred", [100]),
    "k": ("thousand", [1000]),
    "a": ("and", [0]),
}
KIND = {word: kind for kind, (words, _) in KINDS.items() for word in words.split()}
VALUE = {word: value for words, values in KINDS.values() for word, value in zip(words.split(), values, strict=True)}

BELOW_100 = "(?:yd?|[tnd])"
TOKEN = re.compile(
    rf"""(?P<year>nyd?)
    |(?P<ordinal>y?D|[TN])
    |(?P<amount>{BELOW_100}(?:k(?:dh)?|h)(?:a?{BELOW_100}(?!y))?|yd?|[tn])
    |(?P<digits>o*[dz][dzo]*(?![hk]))
    |(?P<other>.)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    text: str
    first_word: int
    last_word: int


def in_digits(text: str) -> Iterator[Token]:
    """Writes `may twenty third nineteen sixty two` as `may 23rd 1962`, and `four oh three` as `403`."""
    words = text.split()
    for match in TOKEN.finditer("".join(KIND.get(word.lower(), "-") for word in words)):
        own_words = words[match.start() : match.end()]
        written = own_words[0] if match["other"] else number(match.lastgroup, [word.lower() for word in own_words])
        yield Token(written, match.start(), match.end() - 1)


def number(form: str, words: list[str]) -> str:
    values = [VALUE[word] for word in words]
    if form == "digits":
        return "".join(map(str, values))
    if form == "year":
        return f"{values[0]}{sum(values[1:])}"
    if form == "ordinal":
        return f"{sum(values)}{words[-1][-2:]}"
    thousands = rest = 0
    for value in values:
        if value == 1000:
            thousands, rest = rest, 0
        else:
            rest = rest * value if value == 100 else rest + value
    return str(1000 * thousands + rest)


def shifts_ms(tokens: list[Token], spelt: list[Word], written: list[Word]) -> np.ndarray:
    """How far each token's start and end have moved."""
    if not spelt or not written:
        return np.full((len(tokens), 2), np.inf)
    expected = [(spelt[token.first_word].start, spelt[token.last_word].end) for token in tokens]
    return np.round(1000 * np.abs(np.array([(word.start, word.end) for word in written]) - expected), 3)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds recordings with their .lab files")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep both texts and their alignment")
    options = parser.parse_args()

    tokens_by_id = {}
    both_texts = []
    for utterance in read_corpus(options.folder):
        tokens = list(in_digits(utterance.text))
        if any(token.text[0].isdigit() for token in tokens):
            tokens_by_id[utterance.id] = tokens
            text = " ".join(token.text for token in tokens)
            both_texts.append(utterance._replace(id=f"spelt/{utterance.id}"))
            both_texts.append(utterance._replace(id=f"digits/{utterance.id}", text=text))
    if not both_texts:
        parser.error(f"no transcript in {options.folder} has a number in English words")

    with workplace(options.keep) as folder:
        segtrain("align", write_corpus(both_texts, folder / "corpus"), "--language=en", "-o", folder / "aligned")
        words = read_ctm(folder / "aligned/words.ctm")
    shifts = np.vstack(
        [shifts_ms(tokens, words[f"spelt/{name}"], words[f"digits/{name}"]) for name, tokens in tokens_by_id.items()]
    )
    is_number = [token.text[0].isdigit() for tokens in tokens_by_id.values() for token in tokens]
    header("edges of", "utterances", "edges", f"within_{TOLERANCE_MS}ms")
    for name, chosen in (("all tokens", shifts), ("numbers", shifts[is_number])):
        row(name, len(tokens_by_id), chosen.size, 100 * np.mean(chosen <= TOLERANCE_MS))


if __name__ == "__main__":
    main()
