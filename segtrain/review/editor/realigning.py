"""Times a line that the user has retyped, with any speaker's label, and leaves unchanged words where they are."""

import itertools
import math
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segtrain.alignments import layout
from segtrain.alignments.edits.mismatches import with_unsaid_put_back, with_words
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.records import ALIGN
from segtrain.annotation.pauses import word_key
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Floats
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.read_report import ReadReport
from segtrain.base.records import UNSAID, Interval, Span
from segtrain.base.settings import CorpusSettings
from segtrain.review.editor.kept_words import kept_words, settled_place, typed_for
from segtrain.review.editor.messages import Retyping, spans_message, spans_of
from segtrain.review.mismatch_places import Place
from segtrain.text.tokens import is_event
from segtrain.text.transcripts.rows import Row
from segtrain.text.transcripts.tokenising import tokenised
from segtrain.training import runs

if TYPE_CHECKING:
    from segtrain.review.editor.stretch_aligner import StretchAligner

_START, _END = 0, 1
_LABEL = re.compile(r"\s*(?P<name>[^\s:：][^:：]{0,60}?)\s*(:\s+|：\s*)(?P<speech>\S.*)", re.DOTALL)
_MOST_WORDS_OF_A_NAME = 3
_SHORTEST_WORD_SECONDS = 0.02
_SHORTEST_LETTER_SECONDS = 0.03  # On average, over a whole line.
_NO_ROOM = "There is no room for these words here. Select the range in which the whole line is said, and press Shift+R."

_Timed = tuple[list[Span], list[Span], str]
"""A line's new words and units, and a remark for the user."""


class LineToTime(NamedTuple):
    """A line that is to be timed anew, with all that this needs of its recording."""

    record: Alignment
    audio: Path | None
    """Where it is now. None if it is missing."""
    room: Interval
    """The time that its words may take."""
    speakers: list[str]
    """Of its recording."""


class Realigner:
    """Times the text that a user types in the editor.

    Threads may share one. The model is loaded when it is first needed, since that takes seconds.
    """

    def __init__(self, alignment: StoredAlignment, run: Path | None) -> None:
        if run:
            runs.find_model(run)
        self._run = run or _model_of(alignment)
        self._manifest = alignment.manifest
        self._lock = threading.Lock()
        self._aligner: StretchAligner | None = None

    def realign(self, line: LineToTime, wanted: Retyping) -> dict[str, Any]:
        """Times the wanted text in place of the words that the page shows, and returns the page's answer.

        The same text is timed anew around the edges that the user has moved, or freely inside a chosen range. A label
        before the same text changes the speaker, and no time.
        """
        shown = with_words(replace(line.record, unedited=None), spans_of(wanted.words), spans_of(wanted.units))
        speaker, speech = _split_label(wanted.text, shown.words, line.speakers)
        tokens = _tokens_of(speech, shown.words)
        if speaker is not None and not wanted.range and tokens == shown.labels:
            words, units, remark = shown.words, shown.units, ""
        elif wanted.range:
            words, units, remark = self._timed(line, shown, tokens, {}, wanted.range.extent)
        elif place := settled_place(shown, tokens, wanted.mismatch.place if wanted.mismatch else None):
            words, units, remark = self._settling(line, shown, tokens, place)
        else:
            words, units, remark = self._timed_around_unsaid(line, shown, tokens, kept_words(shown, tokens, None))
        return spans_message(words, units) | {"remark": remark} | ({} if speaker is None else {"speaker": speaker})

    def _settling(self, line: LineToTime, record: Alignment, tokens: list[str], place: Place) -> _Timed:
        """Times the tokens that stand in a mismatch's place. Of the other words, only the adjoining edges move."""
        typed = typed_for(place, record, tokens)
        has_speech = bool(typed) and place.kind != UNSAID
        if has_speech and (line.audio is None or all(map(is_event, typed))):
            return self._timed_in_speech(line, record, typed, place)
        if typed and line.audio is None:
            raise SegtrainError("Nothing was aligned, as the audio is missing.")
        if record.is_all_unsaid and record.end - record.start < _SHORTEST_LETTER_SECONDS * len("".join(typed)):
            raise SegtrainError(_NO_ROOM)
        words, units, remark = self._timed_around_unsaid(line, record, tokens, kept_words(record, tokens, place))
        new = words[place.first : place.first + len(typed)]
        if has_speech and not place.start < (new[0].start + new[-1].end) / 2 < place.end:
            return self._timed_in_speech(line, record, typed, place)
        if place.kind == UNSAID and new and new[-1].end - new[0].start < _SHORTEST_WORD_SECONDS * len(new):
            raise SegtrainError(_NO_ROOM)
        return words, units, remark

    def _timed_in_speech(self, line: LineToTime, record: Alignment, typed: list[str], place: Place) -> _Timed:
        """Times new words alone, within unwritten speech, for when timing their line cannot put them there."""
        before, after = record.words[: place.first], record.words[place.stop :]
        start = max([place.start, *(word.end for word in before)])
        speech = Interval(start, min([place.end, *(word.start for word in after)]))
        if all(map(is_event, typed)):
            timed: _Timed = _spread(typed, speech), [], ""
        else:
            timed = self._timed(line, with_words(record, [], []), typed, {}, speech)
        words, units, remark = timed
        return [*before, *words, *after], sorted([*record.units, *units], key=lambda unit: unit.start), remark

    def _timed_around_unsaid(
        self, line: LineToTime, record: Alignment, tokens: list[str], kept: dict[int, int]
    ) -> _Timed:
        """An unsaid word that is `kept` stays unsaid, so the line is timed without it."""
        staying = record.unsaid & kept.keys()
        unsaid = {kept[old]: record.words[old] for old in staying}
        olds = {old: number for number, old in enumerate(sorted(set(range(len(record.words))) - staying))}
        news = {new: number for number, new in enumerate(sorted(set(range(len(tokens))) - unsaid.keys()))}
        rest = with_words(record, [record.words[old] for old in olds], record.units)
        kept_said = {news[kept[old]]: olds[old] for old in olds if old in kept}
        words, units, remark = self._timed(line, rest, [tokens[new] for new in news], kept_said, None)
        if not unsaid:
            return words, units, remark
        return *with_unsaid_put_back(with_words(rest, words, units), unsaid, line.room), remark

    def _timed(
        self, line: LineToTime, record: Alignment, tokens: list[str], kept: dict[int, int], chosen: Interval | None
    ) -> _Timed:
        """`kept` has, for each token that was there before, its position among the record's words."""
        stored, audio, room, _ = line
        if not tokens:
            return [], [], ""
        edges = [edge for word in record.words for edge in (word.start, word.end)]
        wanted = chosen or Interval(min([record.start, *edges]), max([record.end, *edges]))
        stretch = Interval(math.ceil(1000 * max(wanted.start, room.start) - 1e-6) / 1000, min(wanted.end, room.end))
        if stretch.end - stretch.start < 0.001 * len(tokens):
            raise SegtrainError("There is no room for these words; select a longer stretch.")

        is_same_text = tokens == record.labels and (chosen is not None or len(kept) == len(tokens))
        if audio is None:
            if is_same_text:
                raise SegtrainError("Nothing was aligned, as the audio is missing.")
            return _estimated(record, tokens, kept, stretch)
        # An added line has no model's version that would tell which of its edges the user has moved.
        if record.is_added and is_same_text and not chosen:
            raise SegtrainError("You have added this line, so its edges all stay; to move it, select a range first.")
        unedited = record if record.is_added else stored.unedited or stored
        fixed = _fixed_edges(record.words, unedited, kept, len(tokens), is_same_text)
        from segtrain.review.editor.stretch_aligner import StretchAligner  # It imports torch.

        with self._lock:
            self._aligner = self._aligner or StretchAligner(self._run, self._manifest, Progress())
            alignment = self._aligner.align(replace(record, audio=audio), tokens, stretch, fixed)
        return _with_own_spans(alignment, record, kept, fixed)


def _model_of(alignment: StoredAlignment) -> Path | None:
    """None for the built-in model, which also stands in for one that has gone."""
    manifest = alignment.manifest
    if manifest.origin != ALIGN:
        return None
    places = [Path(manifest.model)] if manifest.model else []
    if alignment.path.resolve().name == layout.WITHIN_RUN:
        places.append(alignment.path.resolve().parent / runs.MODEL)
    return next(filter(Path.exists, places), None)


def _tokens_of(text: str, words: Sequence[Span]) -> list[str]:
    """Divides the text as a transcript is divided, except that a label which is there already stays one word."""
    chunks = Row(text).words
    labels = sorted({tuple(word.label.split()) for word in words}, key=len, reverse=True)
    tokens = []
    typed: list[str] = []
    position = 0
    while position < len(chunks):
        known = next((label for label in labels if tuple(chunks[position : position + len(label)]) == label), None)
        is_in_comment = sum(chunk.count("[") - chunk.count("]") for chunk in typed) > 0
        if known and not is_in_comment:
            tokens += [*_divided(typed), " ".join(known)]
            typed = []
            position += len(known)
        else:
            typed.append(chunks[position])
            position += 1
    tokens += _divided(typed)
    if any(len(token) > limits.TOKEN_CHARACTERS for token in tokens):
        raise SegtrainError(f"A word may have {limits.TOKEN_CHARACTERS} characters; put spaces between the words.")
    return tokens


def _divided(chunks: list[str]) -> list[str]:
    lines = tokenised([Row(" ".join(chunks))], CorpusSettings(), ReadReport()) if chunks else []
    return [token for line in lines for token in line.tokens]


def _fixed_edges(
    words: Sequence[Span], unedited: Alignment, kept: dict[int, int], count: int, is_same_text: bool
) -> Floats:
    """The edges that the aligner must hold, as [tokens, 2] with NaN for a free one.

    An edge beside a change is free, unless the user has put it there and has left room for the new words.
    """
    of_model = {edge for word in unedited.words for edge in (word.start, word.end)} - set(unedited.held)
    with_ends = kept | {-1: -1, count: len(words)}
    fixed = np.full((count, 2), np.nan)
    for number, old in kept.items():
        for side, step, time in ((_START, -1, words[old].start), (_END, 1, words[old].end)):
            has_same_neighbour = with_ends.get(number + step) == old + step
            if time not in of_model or (has_same_neighbour and not is_same_text):
                fixed[number, side] = time
    for earlier, later in itertools.pairwise(kept):
        new_count = later - earlier - 1
        if new_count and fixed[later, _START] - fixed[earlier, _END] < _SHORTEST_WORD_SECONDS * new_count:
            fixed[earlier, _END] = fixed[later, _START] = np.nan
    return fixed


def _with_own_spans(timed: Alignment, old: Alignment, kept: dict[int, int], fixed: Floats) -> _Timed:
    """Puts the unchanged words back exactly as they were, since the aligner rounds to milliseconds."""
    old_units = old.units_by_word()
    exact = {round(time, 3): time for time in fixed[~np.isnan(fixed)].tolist()}

    def restored(span: Span) -> Span:
        return replace(span, start=exact.get(span.start, span.start), end=exact.get(span.end, span.end))

    words = list(map(restored, timed.words))
    units: list[Span] = []
    for number, (word, own_units) in enumerate(zip(words, timed.units_by_word())):
        if [word.start, word.end] == fixed[number].tolist():
            words[number] = old.words[kept[number]]
            own_units = old_units[kept[number]] or own_units
        units += map(restored, own_units)
    return words, units, f"The model has doubts: {timed.reason}." if timed.reason else ""


def _estimated(record: Alignment, tokens: list[str], kept: dict[int, int], stretch: Interval) -> _Timed:
    """Times typed words without their audio.

    Words that replace as many take their times. Any others share the time by their lengths, and get no letters.
    """
    old_units = record.units_by_word()
    words: list[Span] = []
    units: list[Span] = []
    is_estimated = False
    next_old = 0
    for number, old in [*kept.items(), (len(tokens), len(record.words))]:
        typed = tokens[len(words) : number]
        replaced = record.words[next_old:old]
        if len(typed) == len(replaced):
            words += [Span(token, word.start, word.end) for token, word in zip(typed, replaced)]
        elif typed:
            start = words[-1].end if words else stretch.start
            end = record.words[old].start if old < len(record.words) else stretch.end
            words += _spread(typed, Interval(replaced[0].start, replaced[-1].end) if replaced else Interval(start, end))
            is_estimated = True
        if old < len(record.words):
            words.append(record.words[old])
            units += old_units[old]
        next_old = old + 1
    return words, units, "The new words' times are only estimated, as the audio is missing." if is_estimated else ""


def _spread(tokens: Sequence[str], stretch: Interval) -> list[Span]:
    shares = np.cumsum([0, *map(len, tokens)]) / sum(map(len, tokens))
    times = [stretch.start, *(stretch.start + shares[1:-1] * (stretch.end - stretch.start)).round(3), stretch.end]
    if min(np.diff(times)) <= 0:
        raise SegtrainError(f"There is no room for {' '.join(tokens)!r}; open a pause there first.")
    return [Span(token, float(start), float(end)) for token, start, end in zip(tokens, times, times[1:])]


def speaker_called(name: str, known: Sequence[str]) -> str:
    """Tiers are found whatever their case, so `ana` must not become a second speaker beside `Ana`."""
    if name in known:
        return name
    name = " ".join(name.split())
    return next((speaker for speaker in known if speaker.strip().casefold() == name.casefold()), name)


def _split_label(text: str, words: Sequence[Span], known: Sequence[str]) -> tuple[str | None, str]:
    """The speaker whom a label such as `Maria:` names, and the text after it. `words` are the line's so far."""
    match = _LABEL.fullmatch(text)
    if match is None:
        return None, text
    speaker = speaker_called(match["name"], known)
    parts = match["name"].split()
    is_said = list(map(word_key, parts)) == [word_key(word.label) for word in words[: len(parts)]]
    is_capitalised = all(part[0].isupper() or part.isdecimal() for part in parts) and not parts[0].isdecimal()
    if is_said or not (speaker in known or (is_capitalised and len(parts) <= _MOST_WORDS_OF_A_NAME)):
        return None, text
    return speaker, match["speech"]
