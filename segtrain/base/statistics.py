"""The figures that describe a dataset, a training and an alignment. The fields' names are stored keys."""

from dataclasses import dataclass

from segtrain.base.alignment import Alignment
from segtrain.base.formatting import counted, duration
from segtrain.base.records import Interval

EpochFigures = dict[str, int | float]
"""The `epoch`, the `seconds` so far and the `loss`, then the figures of the task's validation."""


@dataclass
class CorpusSummary:
    utterances: int
    words: int
    long_recordings: int
    seconds: float
    speakers: int
    sample_rates: dict[str, int]
    """How many utterances have each."""
    alphabet: dict[str, int]
    """How often each letter occurs."""
    rare_letters: list[str]
    unspelt: int
    """Digits and tags."""
    warnings: list[str]
    layout: str


@dataclass
class SegmentStatistics:
    """Every frame is kept, deleted by clipping, dropped with its word, or in a pause."""

    dropped_words: int
    dropped_frames: int
    frames: int
    pause_frames: int
    doubtful_words: int
    words: int
    kept_frames: int
    deleted_frames: int
    clipped_words: int
    one_letter_words: int
    duration_percentiles: dict[str, int]
    durations: list[tuple[int, int]]
    """Each length in frames, and how many words have it."""
    most_words: int
    """In one utterance."""
    max_frames_for_99_percent: int
    max_words_for_99_percent: int
    reconstitution: str
    resampling_error: float
    unsaid_words: int = 0
    """They have no frames, so they are in none of the other figures."""


@dataclass
class AlignmentCounts:
    """The utterances of each status, and their words."""

    ok: int = 0
    doubtful: int = 0
    skipped: int = 0
    words: int = 0
    untranscribed_stretches: int = 0
    untranscribed_seconds: float = 0
    emptied: int = 0
    """Left out as the skipped ones are, but by the user's own choice."""
    unsaid_words: int = 0
    """They are among the `words`."""

    def add(self, alignment: Alignment) -> None:
        """Counts an utterance, with the untranscribed stretches beside it and inside it."""
        stretches = [*alignment.open_stretches, *(Interval(one.start, one.end) for one in alignment.unwritten)]
        self.untranscribed_stretches += len(stretches)
        self.untranscribed_seconds += sum(stretch.end - stretch.start for stretch in stretches)
        self.words += len(alignment.words)
        self.unsaid_words += len(alignment.unsaid)
        if alignment.status == "ok":
            self.ok += 1
        elif alignment.status == "doubtful":
            self.doubtful += 1
        else:
            self.emptied += 1


def sound_without_text(counts: AlignmentCounts) -> str:
    return f"{duration(counts.untranscribed_seconds)} in {counted(counts.untranscribed_stretches, 'place')}"
