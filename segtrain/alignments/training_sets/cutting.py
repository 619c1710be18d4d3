"""Makes clips of a recording's sentences: of a usable length, and cut only where the speaker pauses."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments.passages import passages_of
from segtrain.alignments.training_sets.faults import Judge
from segtrain.alignments.training_sets.records import Cause, Clip, ClipOptions, Fault
from segtrain.alignments.training_sets.sounds import Sounds
from segtrain.audio.pauses import quiet_place
from segtrain.audio.reading.excerpts import Excerpt, read_excerpts
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Samples
from segtrain.text.sentences import as_one_word, break_score, endings_of, pauses_between, with_punctuation

# Where two sentences seem to touch, their shared edge is often 100 ms off. So no cut is made in less than this.
_SHORTEST_PAUSE_SECONDS = 0.08
_MARGIN_SECONDS = 0.2
_LONGEST_MARGIN_SECONDS = 0.4
_SHARE_AFTER_WORD = 0.55  # Of a short pause. Words fade more slowly than they begin.
_LONGEST_JOINED_PAUSE_SECONDS = 1
_MOST_UNALIGNED_SECONDS = 0.3  # Between two utterances that are joined. Nobody has looked for speech there.


class _Pause(NamedTuple):
    """Where one cut may be made."""

    start: float
    end: float
    preferred: float


class Cutter:
    """Finds the clips of one recording."""

    def __init__(self, records: Sequence[Alignment], judge: Judge, options: ClipOptions) -> None:
        self._records = records
        self._judge = judge
        self._options = options
        channels = {None, *(record.channel for record in records)}
        self._sounds = {channel: Sounds(records, channel) for channel in channels}

    def clips(self, audio: Path | Fault) -> list[Clip]:
        """All sentences in the order of time: as clips with margins, or else with their faults.

        `audio` is the recording's file, or else the fault that it is missing.
        """
        by_voice: dict[tuple[str, int | None], list[Clip]] = defaultdict(list)
        for passage in passages_of(self._records):
            for sentence in map(Clip.of, passage.sentences):
                by_voice[passage.speaker, sentence.line.channel] += map(self._judged, self._short_enough(sentence))
        clips = []
        for sentences in by_voice.values():
            runs = self._with_touching_joined(sorted(sentences, key=lambda clip: clip.start))
            clips += [self._if_cuttable(part) for run in runs for part in self._short_enough(run)]

        good = [clip for clip in clips if not clip.fault]
        if isinstance(audio, Fault):
            good = [replace(clip, fault=audio) for clip in good]
        else:
            good = list(map(self._if_long_enough, self._with_short_joined(self._with_margins(good, audio))))
        return sorted([*good, *(clip for clip in clips if clip.fault)], key=lambda clip: clip.start)

    def _judged(self, clip: Clip) -> Clip:
        return replace(clip, fault=self._judge.fault_of(clip, self._sounds[clip.line.channel]))

    def _is_too_long(self, clip: Clip) -> bool:
        return clip.seconds + _SHORTEST_PAUSE_SECONDS > self._options.max_seconds

    def _short_enough(self, clip: Clip) -> Iterator[Clip]:
        """Divides a long one at clauses and pauses, as far as it has pauses."""
        waiting = [clip]
        while waiting:
            clip = waiting.pop()
            if not clip.fault and self._is_too_long(clip) and (cut := self._best_break(clip)):
                waiting += [Clip.of(clip.tokens[cut:]), Clip.of(clip.tokens[:cut])]
            else:
                yield clip

    def _best_break(self, clip: Clip) -> int | None:
        """The index of the token that begins the second part. It leaves no part too short, if it can."""
        spans = [token.span for token in clip.tokens]
        groups = with_punctuation(spans)
        words = [as_one_word(spans[group]) for group in groups]
        ranked = []
        for word, ending, pause, following in zip(words, endings_of(words), pauses_between(words), groups[1:]):
            before, after = word.end - clip.start, clip.end - word.end - pause
            if pause >= _SHORTEST_PAUSE_SECONDS and min(before, after) > 0:
                are_long_enough = min(before, after) >= self._options.min_seconds
                ranked.append((are_long_enough, break_score(ending, pause, before / clip.seconds), following.start))
        return max(ranked)[-1] if ranked else None

    def _with_touching_joined(self, clips: Sequence[Clip]) -> Iterator[Clip]:
        """Good sentences without a pause between them share a clip."""
        runs = [[clips[0]]]
        for earlier, later in itertools.pairwise(clips):
            if self._pause_to_bridge(earlier, later) < _SHORTEST_PAUSE_SECONDS:
                runs[-1].append(later)
            else:
                runs.append([later])
        for run in runs:
            yield run[0] if len(run) == 1 else Clip.of([token for clip in run for token in clip.tokens])

    def _pause_to_bridge(self, earlier: Clip, later: Clip) -> float:
        """The pause between two clips' words. It is infinite if they may not be joined."""
        first, second = earlier.tokens[-1].line, later.line
        is_same_voice = all(
            getattr(first, name) == getattr(second, name) for name in ("speaker", "channel", "language")
        )
        unaligned_seconds = (second.parent or second).start - (first.parent or first).end
        if earlier.fault or later.fault or not is_same_voice or unaligned_seconds > _MOST_UNALIGNED_SECONDS:
            return math.inf
        end, start = Clip.of(earlier.tokens).end, Clip.of(later.tokens).start
        is_interrupted = start < end or self._sounds[None].within(end, start)
        return math.inf if is_interrupted or start - end > _LONGEST_JOINED_PAUSE_SECONDS else round(start - end, 6)

    def _if_cuttable(self, clip: Clip) -> Clip:
        """A person who has checked a line has also vouched for its edges."""
        if clip.fault:
            return clip
        sounds = self._sounds[clip.line.channel]
        edges = (
            ("before", sounds.pause_before(clip.start), clip.line),
            ("after", sounds.pause_after(clip.end), clip.tokens[-1].line),
        )
        fault = None
        for side, pause, line in edges:
            if pause < _SHORTEST_PAUSE_SECONDS and not self._judge.is_checked(line):
                fault = Fault(Cause.NO_PAUSE, f"there is no pause to cut in {side} it")
        if self._is_too_long(clip):
            fault = Fault(Cause.TOO_LONG, f"it lasts {clip.seconds:.1f} s, and has no pause to divide it at")
        if not clip.words:
            fault = self._judged(clip).fault
        return replace(clip, fault=fault)

    def _with_margins(self, clips: Sequence[Clip], audio: Path) -> list[Clip]:
        pauses = [pause for clip in clips for pause in self._pauses_around(clip)]
        channels = (clip.line.channel for clip in clips for _side in range(2))
        excerpts = [Excerpt(pause.start, pause.end, channel) for pause, channel in zip(pauses, channels)]
        cuts = [0.0] * len(pauses)

        def cut(number: int, samples: Samples, rate: int) -> None:
            pause = pauses[number]
            cuts[number] = pause.start + quiet_place(samples, rate, pause.preferred - pause.start)

        read_excerpts(audio, excerpts, cut)
        return [self._cut_at(clip, start, end) for clip, start, end in zip(clips, cuts[::2], cuts[1::2])]

    def _pauses_around(self, clip: Clip) -> tuple[_Pause, _Pause]:
        """A clip stays within its utterance. Where that ends soon after the words, its end is the cut."""
        sounds = self._sounds[clip.line.channel]
        last = clip.tokens[-1].line
        start_room = clip.start - (clip.line.parent or clip.line).start
        end_room = (last.parent or last).end - clip.end
        least, most, usual = _margins(sounds.pause_before(clip.start), start_room, 1 - _SHARE_AFTER_WORD)
        before = _Pause(max(0.0, clip.start - most), max(0.0, clip.start - least), max(0.0, clip.start - usual))
        least, most, usual = _margins(sounds.pause_after(clip.end), end_room, _SHARE_AFTER_WORD)
        return before, _Pause(clip.end + least, clip.end + most, clip.end + usual)

    def _cut_at(self, clip: Clip, start: float, end: float) -> Clip:
        """The margins shrink if they would make the clip too long."""
        if end - start > self._options.max_seconds:
            share = (self._options.max_seconds - clip.seconds) / (end - start - clip.seconds)
            start = round(clip.start - share * (clip.start - start), 3)
            end = start + math.floor(1000 * self._options.max_seconds) / 1000
        return replace(clip, start=round(start, 3), end=round(end, 3))

    def _with_short_joined(self, clips: Sequence[Clip]) -> list[Clip]:
        """A short clip joins the neighbour that it has the shorter pause to."""

        def pause(earlier: Clip, later: Clip | None) -> float:
            fits = later and later.end - earlier.start <= self._options.max_seconds
            return self._pause_to_bridge(earlier, later) if later and fits else math.inf

        joined: list[Clip] = []
        for clip, following in itertools.zip_longest(clips, clips[1:]):
            before = pause(joined[-1], clip) if joined else math.inf
            if before < math.inf and (
                self._is_too_short(joined[-1]) or (self._is_too_short(clip) and before < pause(clip, following))
            ):
                joined[-1] = Clip(joined[-1].tokens + clip.tokens, joined[-1].start, clip.end)
            else:
                joined.append(clip)
        return joined

    def _is_too_short(self, clip: Clip) -> bool:
        return clip.seconds < self._options.min_seconds

    def _if_long_enough(self, clip: Clip) -> Clip:
        if not self._is_too_short(clip):
            return clip
        return replace(
            clip, fault=Fault(Cause.TOO_SHORT, f"it lasts {clip.seconds:.2f} s, and has no neighbour to join")
        )


def _margins(pause: float, room: float, share: float) -> tuple[float, float, float]:
    """The least, the most and the usual margin beside a word, with that pause to the next sound and that much room."""
    pause, room = max(0.0, pause), max(0.0, room)
    usual = min(_MARGIN_SECONDS, share * pause)
    if room <= usual:
        return room, room, room
    return 0.0, min(pause, room, _LONGEST_MARGIN_SECONDS), usual
