"""Places what a model has found in its corpus: says which utterance it is of, and names the lines of a long one."""

import itertools
from dataclasses import replace

from segtrain.base.alignment import Alignment, Parent
from segtrain.base.ids import inner_id
from segtrain.base.records import Sound, Utterance
from segtrain.text.spacing import spaced


def placed(alignment: Alignment, utterance: Utterance, sound: Sound) -> Alignment:
    """With the id, the speaker, the extent and the files of that utterance."""
    return replace(
        alignment,
        id=utterance.id,
        recording=utterance.recording,
        speaker=utterance.speaker,
        start=utterance.start,
        end=round(utterance.start + sound.seconds, 3),
        audio=utterance.audio,
        channel=utterance.channel,
        audio_checksum=sound.checksum,
        annotation=utterance.annotation,
    )


def records_of(alignment: Alignment, transcript: str) -> list[Alignment]:
    """What a folder stores of a placed alignment: its lines if it has any, or else itself."""
    records = [_line_of(alignment, part) for part in alignment.parts] or [alignment]
    spaced_labels = iter(spaced(alignment.labels, transcript))
    return [_with_typed(record, list(itertools.islice(spaced_labels, len(record.words)))) for record in records]


def _line_of(parent: Alignment, part: Alignment) -> Alignment:
    return replace(
        parent.with_times_of(part),
        parts=(),
        unexplained=part.unexplained,
        id=inner_id(parent.id, part.speaker, part.start),
        speaker=part.speaker or parent.speaker,
        start=part.start,
        end=part.end,
        parent=Parent(parent.id, parent.start, parent.end),
        held=tuple(time for time in parent.held if part.start <= time <= part.end),
    )


def _with_typed(record: Alignment, spaced_labels: list[str]) -> Alignment:
    has_every_space = all(label.startswith(" ") for label in spaced_labels[1:])
    return record if has_every_space else replace(record, typed="".join(spaced_labels).lstrip())
