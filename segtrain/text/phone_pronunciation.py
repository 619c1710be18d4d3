"""Spells tokens in the broad phones of a phone model, such as the built-in one."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.records import Utterance
from segtrain.base.settings import Settings
from segtrain.text import phones
from segtrain.text.alphabet import UNKNOWN, Spelling, phone_unit, shown
from segtrain.text.languages import Language, UnknownLanguageError, language_for
from segtrain.text.lexicon import Lexicon
from segtrain.text.orthography import LetterSounds, Orthography
from segtrain.text.phones import Sound
from segtrain.text.pronunciation import Labels, Pronouncer
from segtrain.text.scripts import is_han
from segtrain.text.tokens import is_event

_Reading = list[tuple[str, Sound]]
"""One way to say a word: its labels, each with its broad phones."""

_FEWEST_PHONES_TO_REDUCE = 3
_MOST_KEPT_READINGS = 2**14
_STRESS_MARKS = ("ˈ", "ˌ")
_ONLY_IN_IPA = frozenset("ˈˌːʔɪʊʃʒɡɾɹʁɐɑɒɜʌ")  # A language's voice would misread a word that has one.
_KANA_VOICING_MARKS = ("\u3099", "\u309a")


def pronouncer_for(settings: Settings, lexicon: Lexicon | None, earlier: Pronouncer | None = None) -> Pronouncer:
    """Makes the pronouncer of a model with these settings. It keeps what the model's `earlier` one knows of letters."""
    if settings.task != "aligner" or not settings.aligner.phones:
        return Pronouncer.of(settings, lexicon)
    letter_sounds = earlier.letter_sounds if isinstance(earlier, PhonePronouncer) else LetterSounds()
    return PhonePronouncer(settings, lexicon, letter_sounds)


class PhonePronouncer(Pronouncer):
    """Takes a word's phones from the lexicon, or else from its language, or else guesses them from its letters.

    The labels are the lexicon's or the language's own symbols. With neither, they are the letters as typed.
    """

    def __init__(self, settings: Settings, lexicon: Lexicon | None, letter_sounds: LetterSounds) -> None:
        super().__init__(settings.text, lexicon, settings.aligner.romanise, settings.aligner.mandarin)
        self.letter_sounds = letter_sounds
        self.gives_phones = bool(lexicon or settings.text.language)
        self._is_from_scratch = settings.aligner.from_scratch
        self._has_reductions = True
        self._is_arpabet = bool(lexicon) and lexicon_notation(self.lexicon) == "arpabet"
        self._unknown_tags: set[str] = set()
        self._kept_readings: dict[tuple[object, ...], dict[Spelling, Labels]] = {}
        """Its copies share them."""
        # These two are of one text.
        self._language: Language | None = None
        self._orthography: Orthography | None = None

    def with_letter_sounds(self, letter_sounds: LetterSounds) -> Self:
        other = copy.copy(self)
        other.letter_sounds = letter_sounds
        other._kept_readings = {}
        return other

    def for_training(self) -> Self:
        """A model that starts from nothing gets no reductions, or it would drop sounds that it does not know yet."""
        other = copy.copy(self)
        other._has_reductions = not self._is_from_scratch
        return other

    def for_corpus(self, utterances: Iterable[Utterance], warn: Callable[[str], None]) -> Self:
        """Pronounces each language's words in one go. The corpus's own tags that cannot be used are only named."""
        tokens_by_tag: dict[str, set[str]] = defaultdict(set)
        for utterance in utterances:
            if tag := utterance.language or self._tag:
                tokens_by_tag[tag].update(utterance.tokens)
        other = copy.copy(self)
        other._unknown_tags = set()
        problem = ""
        for tag, tokens in tokens_by_tag.items():
            try:
                language_for(tag).prepare(sorted(tokens))
                other.gives_phones = True
            except SegtrainError as error:
                if tag == self._tag:
                    raise
                other._unknown_tags.add(tag)
                problem = "espeak-ng has no such language" if isinstance(error, UnknownLanguageError) else str(error)
        if problem:
            warn(f"the corpus's text in {first_few(sorted(other._unknown_tags))} is read by its letters: {problem}")
        return other

    def for_text(self, tokens: Sequence[str], language: str = "") -> Self:
        """Also settles the text's language, and the orthography that it resembles."""
        other = super().for_text(tokens, language)
        if other._tag and other._tag not in self._unknown_tags:
            other._language = language_for(other._tag)
            other._language.prepare(tokens)
        other._orthography = self.letter_sounds.nearest(map(other.letters, tokens))
        return other

    def variants(self, token: str) -> list[Spelling]:
        return list(self._readings(token))

    def labels(self, token: str, spelling: Spelling) -> Labels:
        return self._readings(token)[spelling]

    def is_guessed(self, token: str) -> bool:
        """Whether only its letters say how a word sounds."""
        return self.is_word(token) and not self.is_listed(token) and not self._in_ipa(token)

    def letter_readings(self, token: str) -> list[list[Sound]]:
        """The sound of each of `letters`: by the nearest orthography if there is one, and by their usual sounds."""
        letters = self.letters(token)
        readings = []
        for orthography in [self._orthography, None] if self._orthography else [None]:
            sounds = self.letter_sounds.read(letters, orthography)
            sounds = [(UNKNOWN,) if is_han(letter) else sound for letter, sound in zip(letters, sounds)]
            if any(sounds):
                readings.append(sounds)
        return readings or [[(UNKNOWN,)] * len(letters)]

    def _readings(self, token: str) -> dict[Spelling, Labels]:
        """The ways to say a token, the likeliest first, each with the labels that show it."""
        key = token, self._language, id(self._orthography), self._mandarin, self._has_reductions, self.gives_phones
        if (readings := self._kept_readings.get(key)) is None:
            if len(self._kept_readings) >= _MOST_KEPT_READINGS:
                self._kept_readings.clear()
            readings = self._kept_readings[key] = self._read(token)
        return readings

    def _read(self, token: str) -> dict[Spelling, Labels]:
        if listed := self._pronunciations(token):
            found = list(map(self._as_listed, listed))
        else:
            found = self._in_ipa(token) or [self._labelled_guess(token, one) for one in self.letter_readings(token)]
            if self._has_reductions:
                found += [reduced for full in found for reduced in _reductions(full)]
        readings: dict[Spelling, Labels] = {}
        for labelled in found:
            spelling = tuple(phone_unit(phone) for _, sound in labelled for phone in sound)
            labels = [(label, len(sound)) for label, sound in labelled if sound or not self.gives_phones]
            readings.setdefault(spelling, labels)
        return readings

    def _as_listed(self, pronunciation: str) -> _Reading:
        """A mark that stands alone takes no time. Any other symbol that cannot be read matches any speech."""
        fold = phones.from_arpabet if self._is_arpabet else phones.from_ipa
        symbols = pronunciation.split()
        spoken = [symbol for symbol in symbols if not phones.is_mark(symbol)] or symbols
        return [(symbol, fold(symbol) or (UNKNOWN,)) for symbol in spoken]

    def _in_ipa(self, token: str) -> list[_Reading]:
        if self._language is None or is_event(token) or not _ONLY_IN_IPA.isdisjoint(token):
            return []
        said = filter(phones.from_ipa, self._language.pronunciations(token))
        return [self._in_own_symbols([(phone, phones.from_ipa(phone)) for phone in one.split()]) for one in said]

    def _labelled_guess(self, token: str, sounds: Sequence[Sound]) -> _Reading:
        if self.gives_phones:
            return self._in_own_symbols([(shown(phone), (phone,)) for sound in sounds for phone in sound])
        labelled = []
        remaining = iter(sounds)
        for label, letter_count in self._letter_labels(token):
            own = [next(remaining) for _ in range(letter_count)]
            labelled.append((label, tuple(phone for sound in own for phone in sound)))
        return _with_marks_attached(labelled)

    def _graphemes(self, token: str) -> list[str]:
        """A kana keeps its voicing mark, which changes its consonant."""
        graphemes: list[str] = []
        for grapheme in super()._graphemes(token):
            if graphemes and grapheme in _KANA_VOICING_MARKS:
                graphemes[-1] += grapheme
            else:
                graphemes.append(grapheme)
        return graphemes

    def _in_own_symbols(self, in_ipa: _Reading) -> _Reading:
        """Beside a lexicon in ARPAbet, the words that it lacks are shown in ARPAbet too."""
        if not self._is_arpabet:
            return in_ipa
        return phones.as_arpabet([phone for _, sound in in_ipa for phone in sound])


def _with_marks_attached(letters: _Reading) -> _Reading:
    """A silent mark gets no time of its own. A stress mark joins the letter after it, and any other the one before."""
    joined: _Reading = []
    for label, sound in letters:
        if joined and (
            joined[-1][0] in _STRESS_MARKS or (not sound and phones.is_mark(label) and label not in _STRESS_MARKS)
        ):
            earlier_label, earlier_sound = joined.pop()
            label, sound = earlier_label + label, earlier_sound + sound
        joined.append((label, sound))
    return joined


def _reductions(reading: _Reading) -> Iterator[_Reading]:
    """What running speech commonly drops: a last t or d after a consonant, and a schwa before a last n, m or l."""
    sounded = [position for position, (_, sound) in enumerate(reading) if sound]
    if len(sounded) < _FEWEST_PHONES_TO_REDUCE:
        return
    (_, before), (_, last) = reading[sounded[-2]], reading[sounded[-1]]
    if last in (("t",), ("d",)) and before[-1] not in phones.VOWELS:
        dropped = sounded[-1]
    elif last in (("n",), ("m",), ("l",)) and before == ("ə",):
        dropped = sounded[-2]
    else:
        return
    yield [(label, () if position == dropped else sound) for position, (label, sound) in enumerate(reading)]


def lexicon_notation(lexicon: Lexicon) -> str | None:
    """`ipa` or `arpabet`. A phone model can use no other lexicon."""
    return phones.notation_of(usual for usual, *_ in lexicon.values())
