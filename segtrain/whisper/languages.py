"""Settles the language that Whisper is told for each chunk."""

from collections import Counter
from collections.abc import Collection, Mapping

from segtrain.base.errors import SegtrainError
from segtrain.text.languages.tags import primary_language

_WHISPER_CODES = {"cmn": "zh", "fil": "tl", "jv": "jw", "nb": "no"}
_TAGS = {"jw": "jv"}
ENGLISH = "en"

_NEW_LANGUAGE_PRIOR = 0.002  # A few words or a foreign accent often mislead Whisper by a factor of 100.


def code_of(tag: str, known: Collection[str]) -> str:
    """Whisper's code for a BCP 47 tag. `known` is empty for a model of English alone."""
    language = primary_language(tag)
    code = _WHISPER_CODES.get(language, language)
    if code not in (known or [ENGLISH]):
        codes = " ".join(sorted(known))
        remedy = f"give one of these codes: {codes}" if known else "choose one whose name does not end in .en"
        raise SegtrainError(f"this Whisper model does not know the language {tag!r}; {remedy}")
    return code


def tag_of(code: str) -> str:
    return _TAGS.get(code, code)


class LanguageDetector:
    """Prefers the languages that the recordings have had so far, so that only clear evidence changes the language."""

    def __init__(self) -> None:
        self._seconds: Counter[str] = Counter()

    def note(self, probabilities: Mapping[str, float], seconds: float) -> None:
        """Adds what was heard in that many seconds of speech."""
        self._seconds.update({code: probability * seconds for code, probability in probabilities.items()})

    def choose(self, probabilities: Mapping[str, float]) -> str:
        total = self._seconds.total() or 1

        def posterior(code: str) -> float:
            share = self._seconds[code] / total
            return probabilities[code] * (share**2 + _NEW_LANGUAGE_PRIOR)

        return max(probabilities, key=posterior, default=ENGLISH)
