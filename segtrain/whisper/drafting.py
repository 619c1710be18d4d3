"""From recordings to timed words, by way of Whisper. `Drafter.draft` is the entry point.

1. Each speaker's channel, or else the mix, is cut at pauses into chunks (channels.py, chunks.py).
2. Whisper writes a batch of chunks (model.py), each in its language (languages.py).
3. The aligner times the words, and takes out the invented ones (timing.py, inventions.py).
4. Where it hears speech that Whisper has passed over, Whisper is given that speech alone, and step 3 is repeated.
5. The words are divided into sentences (lines.py).
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.acoustic.pretrained.spool import Spool, spooled
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.audio.reading.reader import AudioReader, SilenceError, channel_count_of, duration_of, sample_rate_of
from segtrain.base.arrays import Mask, Samples
from segtrain.base.clock import to_samples
from segtrain.base.errors import SegtrainError, WriteError
from segtrain.base.parallel.threads import Workers, single_threaded_torch
from segtrain.base.progress import Progress
from segtrain.base.records import Interval, Skipped, Sound, Utterance
from segtrain.whisper import languages
from segtrain.whisper.channels import speakers_by_channel
from segtrain.whisper.chunks import HOP, SILENT_DB, chunks_of, levels_of
from segtrain.whisper.timing import ChunkTimer, TimedText, Token, tokens_of
from segtrain.whisper.writing import Writing, WritingCache

if TYPE_CHECKING:
    from segtrain.whisper.model import Whisper

_RETRIES = 2


@dataclass
class Draft:
    """What was found in one input."""

    utterance: Utterance
    sound: Sound
    by_channel: dict[int | None, list[TimedText]] = field(default_factory=dict)
    """Each chunk's words. The key is None, unless the channels were told apart."""
    seconds_by_language: Counter[str] = field(default_factory=Counter)
    """Of the chunks that have words."""
    seconds_unlike: Counter[str] = field(default_factory=Counter)
    """Of the chunks that sound like another language than the one that they were written in, by that other."""


@dataclass(eq=False)
class _Chunk:
    samples: Samples
    start: float
    """On the recording's clock."""
    language: str
    """The tag, once it is told or detected."""
    draft: Draft
    channel: int | None
    timed: TimedText = field(default_factory=TimedText)
    tried: set[Interval] = field(default_factory=set)

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE


class Drafter:
    """Transcribes inputs with Whisper, and times the words with an aligner."""

    def __init__(
        self,
        whisper: "Whisper",
        aligner: AlignerModel,
        parameters: Parameters,
        cache: WritingCache,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self._whisper = whisper
        self._aligner = aligner
        self._parameters = parameters
        self._cache = cache
        self._workers = workers
        self._progress = progress
        self._detector = languages.LanguageDetector()

    def draft(self, utterances: Sequence[Utterance]) -> list[Draft | Skipped]:
        """A batch takes chunks from as many inputs as it needs."""
        drafts: list[Draft | Skipped] = []
        self._progress.start("Transcribing", sum(map(_seconds_of, utterances)))
        chunks = (chunk for utterance in utterances for chunk in self._chunks_of(utterance, drafts))
        while batch := list(itertools.islice(chunks, self._whisper.batch_size)):
            self._transcribe([chunk for chunk, _ in batch])
            self._progress.advance(sum(seconds for _, seconds in batch))
        return drafts

    def _chunks_of(self, utterance: Utterance, drafts: list[Draft | Skipped]) -> Iterator[tuple[_Chunk, float]]:
        """Each with its share of the progress. The input's draft joins `drafts`, and fills as its chunks are done."""
        try:
            if utterance.language:
                languages.code_of(utterance.language, self._whisper.languages)
            tracks, sound = _tracks_of(utterance)
        except WriteError:
            raise
        except SegtrainError as error:
            drafts.append(Skipped(utterance.id, str(error)))
            return
        if sound.warning:
            self._progress.warn(sound.warning)
        draft = Draft(utterance, sound, {channel: [] for channel in tracks})
        drafts.append(draft)
        places = [
            (channel, frames)
            for channel, (spool, is_audible) in tracks.items()
            for frames in chunks_of(np.where(is_audible, levels_of(spool), SILENT_DB), is_audible)
        ]
        if not places:
            self._progress.advance(sound.seconds)
        for channel, frames in places:
            spool, is_audible = tracks[channel]
            samples = spool.read(frames.start * HOP, frames.stop * HOP) * is_audible[frames].repeat(HOP)
            samples = samples[: spool.length - frames.start * HOP]
            start = utterance.start + frames.start * HOP / SAMPLE_RATE
            yield _Chunk(samples, start, utterance.language, draft, channel), sound.seconds / len(places)

    def _transcribe(self, chunks: Sequence[_Chunk]) -> None:
        writings = self._written([chunk.samples for chunk in chunks], [chunk.language for chunk in chunks])
        for chunk, writing in zip(chunks, writings):
            chunk.language = chunk.language or languages.tag_of(writing.language)
            if writing.sounds_like not in ("", writing.language):
                chunk.draft.seconds_unlike[languages.tag_of(writing.sounds_like)] += math.ceil(chunk.seconds)
        self._time({chunk: self._tokens_of(writing) for chunk, writing in zip(chunks, writings)})
        for _ in range(_RETRIES):
            self._time(self._with_missed_speech(chunks))
        for chunk in chunks:
            chunk.draft.by_channel[chunk.channel].append(chunk.timed)
            if chunk.timed.alignment:
                chunk.draft.seconds_by_language[chunk.language] += math.ceil(chunk.seconds)

    def _with_missed_speech(self, chunks: Sequence[_Chunk]) -> dict[_Chunk, list[Token]]:
        """The texts that gain words when Whisper is given each missed stretch by itself."""
        missed = [(chunk, one) for chunk in chunks for one in reversed(chunk.timed.missed) if one not in chunk.tried]
        writings = self._written(list(itertools.starmap(_samples_in, missed)), [chunk.language for chunk, _ in missed])
        texts: dict[_Chunk, list[Token]] = {}
        for (chunk, stretch), writing in zip(missed, writings):
            chunk.tried.add(stretch)
            words = chunk.timed.alignment.words if chunk.timed.alignment else []
            place = sum(word.middle < stretch.start for word in words)
            if found := self._tokens_of(writing):
                texts.setdefault(chunk, list(chunk.timed.tokens))[place:place] = found
        return texts

    def _tokens_of(self, writing: Writing) -> list[Token]:
        return tokens_of(writing, self._aligner.settings.corpus)

    def _time(self, texts: dict[_Chunk, list[Token]]) -> None:
        def time(chunk: _Chunk) -> TimedText:
            timer = ChunkTimer(self._aligner, self._parameters, chunk.samples, chunk.start, self._progress)
            return timer.time(texts[chunk], chunk.language)

        with single_threaded_torch():
            for chunk, timed in zip(texts, self._workers.map(time, texts)):
                chunk.timed = replace(timed, invented=chunk.timed.invented + timed.invented)

    def _written(self, audio: Sequence[Samples], tags: Sequence[str]) -> list[Writing]:
        """Whisper's text for each, from the cache if it is there. An empty tag has the language detected."""
        told = [tag and languages.code_of(tag, self._whisper.languages) for tag in tags]
        keys = list(map(self._cache.key_of, audio, told))
        known = list(map(self._cache.get, keys))
        for samples, code, writing in zip(audio, told, known):
            if writing and not code:
                self._detector.note({writing.language: 1}, (1 - writing.no_speech) * len(samples) / SAMPLE_RATE)
        unknown = (number for number, writing in enumerate(known) if writing is None)
        while new := list(itertools.islice(unknown, self._whisper.batch_size)):
            heard = self._whisper.listen([audio[number] for number in new])
            for number, probabilities, no_speech, seconds in zip(new, heard.languages, heard.no_speech, heard.seconds):
                if not told[number]:
                    self._detector.note(probabilities, (1 - no_speech) * seconds)
            codes = [told[number] or self._detector.choose(own) for number, own in zip(new, heard.languages)]
            self._cache.add(dict(zip((keys[number] for number in new), self._whisper.write(heard, codes))))
        return [writing for writing in map(self._cache.get, keys) if writing]


def _samples_in(chunk: _Chunk, stretch: Interval) -> Samples:
    first, stop = (to_samples(time - chunk.start, SAMPLE_RATE) for time in stretch)
    return chunk.samples[max(0, first) : stop]


def _seconds_of(utterance: Utterance) -> float:
    try:
        return (utterance.end or duration_of(utterance.audio)) - utterance.start
    except SegtrainError:  # It is reported where the samples are read.
        return 0


def _tracks_of(utterance: Utterance) -> tuple[dict[int | None, tuple[Spool, Mask]], Sound]:
    """The samples of each speaker's channel or else of the mix, with the frames in which they are to be heard."""

    def read(channel: int | None) -> tuple[Spool, Sound]:
        return AudioReader(spooled).read(utterance.audio, utterance.start, utterance.end, channel)

    channels: dict[int, tuple[Spool, Sound]] = {}
    count = 1 if utterance.channel else channel_count_of(utterance.audio)
    for channel in range(1, count + 1) if count > 1 else ():
        try:
            channels[channel] = read(channel)
        except SilenceError:
            continue
    if len(channels) > 1:
        numbers = list(channels)
        speakers = speakers_by_channel(np.array([levels_of(spool) for spool, _ in channels.values()]))
        if speakers:
            tracks = {numbers[row]: (channels[numbers[row]][0], is_audible) for row, is_audible in speakers.items()}
            return dict(tracks.items()), channels[numbers[0]][1]
    try:
        spool, sound = read(utterance.channel)
    except SilenceError as error:
        audio = utterance.audio
        return {}, Sound(_seconds_of(utterance), duration_of(audio), sample_rate_of(audio), str(error))
    return {None: (spool, np.ones(-(-spool.length // HOP), bool))}, sound
