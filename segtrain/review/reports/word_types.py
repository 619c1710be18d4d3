"""Picks the commonest types of word that discovery has found, with their sounds, for the report of an alignment."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.errors import SegtrainError
from segtrain.review.reports import media
from segtrain.text.word_lists import TYPE_LABEL

_MOST_TYPES = 40
_CLIPS_A_TYPE = 4
_CONTEXT_SECONDS = 0.25
_MEDIA_BYTES = 7_000_000


@dataclass
class ShownType:
    label: str
    count: int
    clips: list[media.Clip] = field(default_factory=list)


def commonest_types(alignment: StoredAlignment, finder: AudioFinder) -> list[ShownType]:
    """Lists the commonest types, each with a few clips that are spread evenly over the corpus."""
    counts: Counter[str] = Counter()
    for record in alignment.utterances():
        counts.update(word.label for word in record.words if TYPE_LABEL.fullmatch(word.label))
    shown = {label: ShownType(label, count) for label, count in counts.most_common(_MOST_TYPES)}
    chosen = {label: np.linspace(1, counts[label], _CLIPS_A_TYPE).round() for label in shown}

    seen: Counter[str] = Counter()
    used_bytes = 0
    for record in alignment.utterances() if shown else ():
        for word in (word for word in record.words if word.label in shown):
            seen[word.label] += 1
            if seen[word.label] not in chosen[word.label] or used_bytes > _MEDIA_BYTES:
                continue
            with suppress(SegtrainError):  # The page's utterances say what is wrong with the audio.
                clip = media.clip_of(finder.audio_of(record), word.start, word.end, record.channel, _CONTEXT_SECONDS)
                shown[word.label].clips.append(clip)
                used_bytes += len(clip.sound)
    return list(shown.values())
