"""The word times that a user has corrected, as frames of the utterances that they belong to."""

from collections.abc import Iterable
from pathlib import Path

from segtrain.base import limits
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Utterance
from segtrain.base.settings import Settings
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.text import Speller
from segtrain.storage.alignments.times import read_times
from segtrain.storage.formats.lines import comparable_id

_NAMED = 5
_NEEDS = f"they need the id and the number of words of an utterance of at most {limits.UTTERANCE_SECONDS} s"


class Corrections:
    def __init__(self, path: Path, settings: Settings, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._speller = Speller(settings.text)
        self._times = read_times(path, settings.corpus)
        if self._times.unreadable:
            raise SegtrainError(self._times.unreadable[0])

    def of(self, utterance: Utterance, frame_count: int) -> FrameSpans | None:
        if frame_count > self._clock.frames_in(limits.UTTERANCE_SECONDS):
            return None
        words = [word for word in self._times.attach(utterance).words if self._speller.is_word(word.label)]
        spoken_tokens = list(filter(self._speller.is_word, utterance.tokens))
        if not words or len(words) != len(spoken_tokens) or len(words) > frame_count:
            return None
        return FrameSpans.of_words(words, utterance.start, frame_count, self._clock)

    def name_unused(self, used_recordings: Iterable[str], progress: Progress) -> None:
        used = set(map(comparable_id, used_recordings))
        if not used:
            raise SegtrainError(f"{self._path}: none of its times can be used; {_NEEDS}")
        unused = sorted(self._times.recordings.keys() - used)
        if not unused:
            return
        names = ", ".join(unused[:_NAMED])
        if len(unused) > _NAMED:
            names += f" and {len(unused) - _NAMED} more"
        progress.warn(f"the corrected times of {names} are not used; {_NEEDS}")
