"""First guesses at what the units of a text sound like, in terms of the starter's letters."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from segtrain.aligner.parameters import Bootstrap, GuessRules
from segtrain.aligner.placement import UNKNOWN_COLUMN
from segtrain.aligner.starter import LETTERS, letters_of
from segtrain.aligner.text import Text
from segtrain.base.arrays import Frames, Mask
from segtrain.text.alphabet import Alphabet

_IS_VOWEL = np.array([letter in "aeiou" for letter in LETTERS])
_ANY_VOWEL = (_IS_VOWEL / _IS_VOWEL.sum()).astype(np.float32)
_ANY_CONSONANT = (~_IS_VOWEL / (~_IS_VOWEL).sum()).astype(np.float32)
_FIRST_UNIT_COLUMN = UNKNOWN_COLUMN + 1


@dataclass
class Guess:
    shares: Frames
    """[the starter's letters, units]. A unit of which nothing is known has only zeros."""
    columns: list[list[int]]
    """Of each word's units, among the scores."""
    rules: GuessRules


def by_latin_forms(alphabet: Alphabet, text: Text) -> Guess:
    """Where the script leaves vowels unwritten, as Arabic and Devanagari do, one may follow each consonant."""
    shares = np.zeros((len(LETTERS), len(alphabet)), np.float32)
    for number, unit in enumerate(alphabet.units):
        rows = letters_of(unit)
        np.add.at(shares[:, number], rows, 1 / max(1, len(rows)))
    columns = _columns(alphabet, text)

    is_consonant = np.r_[np.zeros(_FIRST_UNIT_COLUMN, bool), shares.any(axis=0) & ~shares[_IS_VOWEL].any(axis=0)]
    if is_consonant[np.concatenate(columns)].mean() > Bootstrap.MOST_CONSONANT_SHARE:
        columns = [_with_vowels(word, is_consonant, vowel_column=len(is_consonant)) for word in columns]
        shares = np.column_stack([shares, _ANY_VOWEL])
    return Guess(shares, columns, Bootstrap.BY_LATIN_FORMS)


def _with_vowels(word: list[int], is_consonant: Mask, vowel_column: int) -> list[int]:
    voiced = []
    for column, following in zip(word, [*word[1:], word[-1]]):
        voiced.append(column)
        if is_consonant[column] and is_consonant[following]:
            voiced.append(vowel_column)
    return voiced


def by_vowels_and_consonants(alphabet: Alphabet, text: Text) -> Guess:
    """For letters whose Latin forms mislead. The text alone gives the vowels away, in any alphabet."""
    columns = _columns(alphabet, text)
    numbered = ([column - _FIRST_UNIT_COLUMN for column in word if column != UNKNOWN_COLUMN] for word in columns)
    shares = np.where(find_vowels(numbered, len(alphabet)), _ANY_VOWEL[:, None], _ANY_CONSONANT[:, None])
    return Guess(shares, columns, Bootstrap.BY_VOWELS_AND_CONSONANTS)


def _columns(alphabet: Alphabet, text: Text) -> list[list[int]]:
    return text.columns(alphabet, _FIRST_UNIT_COLUMN + np.arange(len(alphabet)), UNKNOWN_COLUMN)


def find_vowels(words: Iterable[Sequence[int]], letter_count: int) -> Mask:
    """Sukhotin's algorithm: vowels and consonants stand beside each other more often than beside their own kind."""
    contacts = np.zeros((letter_count, letter_count))
    for word in words:
        for left, right in itertools.pairwise(word):
            if left != right:
                contacts[left, right] += 1
                contacts[right, left] += 1

    is_vowel = np.zeros(letter_count, bool)
    surplus = contacts.sum(axis=1)  # Of contacts with consonants over contacts with vowels.
    while True:
        consonant_surplus = np.where(is_vowel, 0, surplus)
        if consonant_surplus.max() <= 0:
            break
        vowel = consonant_surplus.argmax()
        is_vowel[vowel] = True
        surplus -= 2 * contacts[vowel]

    # It may find the two kinds the wrong way round. Vowels are the kind with fewer letters.
    is_consonant = contacts.any(axis=1) & ~is_vowel
    return is_vowel if is_vowel.sum() <= is_consonant.sum() else ~is_vowel
