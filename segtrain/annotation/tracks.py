"""A recording's word times by speaker or channel, and which utterance each word belongs to."""

import bisect
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from segtrain.annotation.line_formats import parse_ctm_lines
from segtrain.annotation.pauses import as_transcribed, without_pauses, word_key
from segtrain.base.ids import inner_id
from segtrain.base.records import Span, Utterance

_LOOK_BACK_SECONDS = 10  # A word may start before the utterance in which its middle lies.
_PAUSE_BETWEEN_TURNS_SECONDS = 1
_TURN_MARGIN_SECONDS = 0.1  # The frames at a word's edges need some audio around them.
_CHANNEL_NAMES = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}
_CHANNEL_NUMBER = re.compile(r"\d\d?(\.0)?")  # pandas adds the .0 in a column that has empty cells.

_start_of = attrgetter("start")


@dataclass(frozen=True, eq=False)
class Track:
    """One speaker's or channel's words, in the order of time."""

    words: list[Span]
    labelled: list[Span]
    """The words and the labelled pauses, for a transcript to tell apart."""
    speaker: str = ""
    channel: int | None = None

    def within(self, utterance: Utterance) -> tuple[Span, ...]:
        """The words that belong to the utterance, without the labels of pauses."""
        tokens = utterance.tokens
        if not tokens:
            return words_within(self.words, utterance)
        return tuple(as_transcribed(words_within(self.labelled, utterance), tokens))

    def shifted(self, seconds: float) -> "Track":
        return replace(self, words=shifted(self.words, seconds), labelled=shifted(self.labelled, seconds))


class Tracks:
    """One recording's tracks in the file's order, which give its utterances their word times."""

    def __init__(self, tracks: Iterable[Track]) -> None:
        self.all = list(tracks)
        self._by_speaker = {track.speaker: track for track in self.all if track.speaker}

    @functools.cached_property
    def merged(self) -> Track:
        """The words of all speakers as one track."""
        if len(self.all) == 1:
            return self.all[0]
        words = in_order(track.words for track in self.all)
        return Track(words, labelled=in_order(track.labelled for track in self.all))

    def attach(self, utterance: Utterance) -> Utterance:
        """The utterance with its own track's words and channel. Without a transcript, it takes their labels."""
        track = self._track_of(utterance)
        words = track.within(utterance)
        text = utterance.text.strip() or " ".join(word.label for word in words)
        return replace(utterance, text=text, words=words, channel=utterance.channel or track.channel)

    def _track_of(self, utterance: Utterance) -> Track:
        """By its channel, its speaker or else its transcript. All the tracks together may fit that best."""
        if len(self.all) == 1:
            return self.merged
        on_its_channel = [track for track in self.all if track.channel == utterance.channel]
        if utterance.channel and len(on_its_channel) == 1:
            return on_its_channel[0]
        if utterance.speaker in self._by_speaker:
            return self._by_speaker[utterance.speaker]
        if not utterance.tokens:
            return self.merged
        return min([*self.all, self.merged], key=lambda track: _misfit(track, utterance))

    def divide(self, utterance: Utterance) -> list[Utterance]:
        """A whole recording with the words of several speakers becomes their turns. Any other utterance stays."""
        is_whole_recording = utterance.end is None and not utterance.start
        if len(self.all) < 2 or not is_whole_recording or utterance.channel:
            return [utterance]
        token_count = len(utterance.tokens)
        if token_count and token_count != len(self.merged.within(utterance)):
            return [utterance]
        return [turn for track in self.all for turn in turns(track, utterance)]


def _misfit(track: Track, utterance: Utterance) -> int:
    """The number of words that only the track or only the transcript has there."""
    surplus = Counter(word_key(word.label) for word in track.within(utterance))
    surplus.subtract(map(word_key, utterance.tokens))
    return sum(map(abs, surplus.values()))


def turns(track: Track, parent: Utterance) -> Iterator[Utterance]:
    """Divides a track into utterances at its long pauses. `parent` spans the recording."""
    runs: list[list[Span]] = []
    for word in track.words:
        if not runs or word.start - runs[-1][-1].end > _PAUSE_BETWEEN_TURNS_SECONDS:
            runs.append([])
        runs[-1].append(word)
    for words in runs:
        start = max(0, round(words[0].start - _TURN_MARGIN_SECONDS, 3))
        yield replace(
            parent,
            id=inner_id(parent.recording, track.speaker, start),
            text=" ".join(word.label for word in words),
            speaker=track.speaker,
            start=start,
            end=round(max(word.end for word in words) + _TURN_MARGIN_SECONDS, 3),
            words=tuple(words),
            channel=track.channel,
        )


def channel_speaker(channel: int | str) -> str:
    """The name for a speaker of whom only the channel is known."""
    return f"channel-{channel}"


def channel_numbers(labels: Iterable[str], first: int = 1) -> dict[str, int]:
    """The channel, from 1, that each label in a CTM file, Kaldi's files or a table names, if it names one.

    Numbers count from `first`, or from 0 if one of them is 0.
    """
    distinct = set(labels)
    numbers = {label: int(float(label)) for label in distinct if _CHANNEL_NUMBER.fullmatch(label)}
    if 0 in numbers.values():
        first = 0
    channels = {label: number - first + 1 for label, number in numbers.items()}
    return channels | {label: _CHANNEL_NAMES[label.lower()] for label in distinct if label.lower() in _CHANNEL_NAMES}


def parse_ctm_tracks(text: str, name: str) -> dict[str, list[Track]]:
    """Reads a CTM file as a track for each channel, by recording."""
    recordings: dict[str, dict[str, list[Span]]] = {}
    for recording, channel, word in parse_ctm_lines(text, name):
        recordings.setdefault(recording, {}).setdefault(channel, []).append(word)
    return {recording: list(_channel_tracks(channels)) for recording, channels in recordings.items()}


def _channel_tracks(spans_by_label: dict[str, list[Span]]) -> Iterator[Track]:
    channels = channel_numbers(spans_by_label)
    for label, spans in sorted(spans_by_label.items()):
        labelled = in_order([spans])
        channel = channels.get(label)
        if len(spans_by_label) > 1:
            yield Track(without_pauses(labelled), labelled, channel_speaker(channel or label), channel)
        else:  # The field cannot be left out, so a lone 1 or A is also what a mix gets.
            yield Track(without_pauses(labelled), labelled, channel=None if channel == 1 else channel)


def in_order(span_lists: Iterable[Sequence[Span]]) -> list[Span]:
    """The spans of all the lists, sorted by their starts."""
    return sorted(itertools.chain.from_iterable(span_lists), key=_start_of)


def shifted(spans: Sequence[Span], seconds: float) -> list[Span]:
    return [replace(span, start=round(span.start + seconds, 9), end=round(span.end + seconds, 9)) for span in spans]


def words_within(words: Sequence[Span], utterance: Utterance) -> tuple[Span, ...]:
    """The words whose middle lies in the utterance. Where speakers overlap, its transcript picks among them."""
    if utterance.end is None and not utterance.start:
        return tuple(words)
    inside = words_between(words, utterance.start, math.inf if utterance.end is None else utterance.end)
    return tuple(_spelling_out(utterance.tokens, inside) or inside)


def words_between(words: Sequence[Span], start: float, end: float) -> list[Span]:
    """The words whose middle lies between the two times. `words` must be sorted by their starts."""
    first = bisect.bisect(words, start - _LOOK_BACK_SECONDS, key=_start_of)
    stop = bisect.bisect(words, end, key=_start_of)
    return [word for word in words[first:stop] if start <= word.middle < end]


def _spelling_out(tokens: Sequence[str], words: Sequence[Span]) -> list[Span]:
    """A word for each token, in order, or none at all if one is missing."""
    remaining = iter(words)
    chosen = []
    for token in tokens:
        match = next((word for word in remaining if word.label == token), None)
        if match is None:
            return []
        chosen.append(match)
    return chosen
