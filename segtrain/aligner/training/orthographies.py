"""Gives a new phone model the orthography of each language in its corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from segtrain.base.records import Utterance
from segtrain.text.alphabet import UNKNOWN, shown
from segtrain.text.orthography import LetterSounds
from segtrain.text.orthography_fitting import Letters, fit_orthography
from segtrain.text.phone_pronunciation import PhonePronouncer
from segtrain.text.phones import Sound


def fit_orthographies(
    pronouncer: PhonePronouncer, utterances: Iterable[Utterance], usual_language: str | None
) -> PhonePronouncer:
    """They come from the words that a language or a lexicon pronounces."""
    counts: dict[str, Counter[Letters]] = defaultdict(Counter)
    pronunciations: dict[str, dict[Letters, Sound]] = defaultdict(dict)
    for utterance in utterances:
        language = utterance.language or usual_language or ""
        of_text = pronouncer.for_text(utterance.tokens, utterance.language)
        for token in filter(of_text.is_word, utterance.tokens):
            letters = of_text.letters(token)
            usual, *_ = of_text.variants(token)
            if not of_text.is_guessed(token) and UNKNOWN not in letters + usual:
                counts[language][letters] += 1
                pronunciations[language].setdefault(letters, tuple(map(shown, usual)))
    orthographies = {language: fit_orthography(counts[language], pronunciations[language]) for language in counts}
    return pronouncer.with_letter_sounds(LetterSounds(orthographies))
