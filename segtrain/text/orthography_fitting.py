"""Derives a language's orthography from words whose pronunciations are known."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from segtrain.text.orthography import CONTEXT_SIZES, Orthography, Rules, context, ngram_costs, ngrams_of
from segtrain.text.phones import VOWELS, Sound
from segtrain.text.usual_sounds import usual_sounds

Letters = tuple[str, ...]
_Score = Callable[[str, Sound], float]

_MOST_PHONES_A_LETTER = 3
_ALIGNMENT_ROUNDS = 3
_MOST_WORDS = 20_000
_MOST_NGRAMS = 800
_FREQUENT = 3  # A word that occurs so often may have rules of its own. A rarer one needs another to agree with it.


def fit_orthography(counts: Counter[Letters], pronunciations: Mapping[Letters, Sound]) -> Orthography:
    """`counts` says how often the language's text has each word."""
    words = [word for word, _ in counts.most_common(_MOST_WORDS)]
    sounds = _sounds_of_letters({word: pronunciations[word] for word in words})
    ngrams: Counter[str] = Counter()
    for word, count in counts.items():
        for ngram in ngrams_of(word):
            ngrams[ngram] += count
    return Orthography(_rules(sounds, counts), ngram_costs(ngrams, _MOST_NGRAMS))


def _sounds_of_letters(pronunciations: Mapping[Letters, Sound]) -> dict[Letters, list[Sound]]:
    """Shares out each word's phones among its letters, by Viterbi training from the usual sounds."""
    pairs: Counter[tuple[str, Sound]] = Counter()
    for word in pronunciations:
        pairs.update(zip(word, usual_sounds(word)))
    has_vowel = {letter for letter, sound in pairs if VOWELS.intersection(sound)}

    def score(letter: str, sound: Sound) -> float:
        strangers = sum((phone in VOWELS) != (letter in has_vowel) for phone in sound)
        return math.log(pairs.get((letter, sound), 0) + 0.1 ** max(1, len(sound) + 2 * strangers))

    shared_out = {}
    for _ in range(_ALIGNMENT_ROUNDS):
        shared_out = {word: best for word, phones in pronunciations.items() if (best := _aligned(word, phones, score))}
        pairs = Counter(pair for word, sounds in shared_out.items() for pair in zip(word, sounds))
    return shared_out


def _aligned(letters: Letters, phones: Sound, score: _Score) -> list[Sound] | None:
    """The best sound for each letter. None if the phones are too many, as those of an abbreviation are."""
    best_by_phones_used: dict[int, tuple[float, list[Sound]]] = {0: (0, [])}
    for letter in letters:
        extended: dict[int, tuple[float, list[Sound]]] = {}
        for used, (total, sounds) in best_by_phones_used.items():
            for stop in range(used, min(used + _MOST_PHONES_A_LETTER, len(phones)) + 1):
                candidate = total + score(letter, phones[used:stop])
                if stop not in extended or candidate > extended[stop][0]:
                    extended[stop] = candidate, [*sounds, phones[used:stop]]
        best_by_phones_used = extended
    return best_by_phones_used[len(phones)][1] if len(phones) in best_by_phones_used else None


def _rules(true_sounds: Mapping[Letters, list[Sound]], counts: Counter[Letters]) -> Rules:
    """From narrow contexts to wide ones, adds each rule that mends more letters than it spoils."""
    predicted = {word: usual_sounds(word) for word in true_sounds}
    votes = {word: 2 if counts[word] >= _FREQUENT else 1 for word in true_sounds}
    rules: Rules = {}
    for size in CONTEXT_SIZES:
        places = defaultdict(list)
        for word in true_sounds:
            for position in range(len(word)):
                places[context(word, position, size)].append((word, position))
        for key, members in places.items():
            support: Counter[Sound] = Counter()
            right_already = 0
            for word, position in members:
                support[true_sounds[word][position]] += votes[word]
                right_already += votes[word] * (predicted[word][position] == true_sounds[word][position])
            ((sound, right_with_rule),) = support.most_common(1)
            if right_with_rule >= right_already + 2:
                rules[key] = "".join(sound)
                for word, position in members:
                    predicted[word][position] = sound
    return rules
