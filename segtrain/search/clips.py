"""Reads the clips of spoken examples, and turns them into the templates that are searched for.

A clip alone gives other frames than the same word in running speech, since both normalisation and a pretrained encoder
depend on the surroundings. So each clip is analysed inside several carriers, which are stretches of the searched audio,
and its template is the mean of those hearings.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.acoustic.pretrained.spool import spooled
from segtrain.aligner.model import AlignerModel
from segtrain.audio import vad
from segtrain.audio.reading.reader import AudioReader, duration_of
from segtrain.base import limits
from segtrain.base.arrays import Energy, Frames, Samples
from segtrain.base.clock import Clock, to_samples
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped
from segtrain.corpus.listing import Listing, is_audio
from segtrain.search.examples import ExampleFinder, Representation
from segtrain.search.matches import SearchFrames
from segtrain.text.tokens import fold

_CARRIER_SECONDS = 2.5
# Each clip is heard ten times. Its place in the carrier varies, since an encoder also hears the position.
_PLACES_SECONDS = (0.5, 0.67, 0.84, 1.01, 1.18, 1.35, 1.52, 1.69, 1.86, 2.03)
# Its speed varies too, which moves its pitch and formants as another speaker would.
_SPEEDS = (0.88, 1.06, 0.94, 1.12, 1.0, 1.12, 0.94, 1.06, 0.88, 1.0)
_CARRIER_TRIES = 60
_LEVEL_BLOCK = 400  # Samples.
_LEAST_RANGE_DB = 6  # Any word has more between its loudest and its quietest moment.
_MOST_RANGE_DB = 60  # Digital silence counts as this far down.


class Clip(NamedTuple):
    query: str
    samples: Samples


def read_examples(paths: Sequence[Path], progress: Progress) -> tuple[list[Clip], list[Skipped]]:
    """Reads clips, or folders of clips, and lists those that cannot be used. A file's name is its query."""
    files = [file for path in paths for file in _audio_files(path, progress)]
    if len(files) > limits.EXAMPLES:
        raise SegtrainError(f"there are {len(files):,} examples, and the limit is {limits.EXAMPLES:,}; give fewer")
    queries: dict[str, str] = {}  # Names that differ only in case are one query.
    clips = []
    skipped = []
    for file in files:
        try:
            clips.append(Clip(queries.setdefault(fold(file.stem), file.stem), _example_samples(file, progress)))
        except SegtrainError as error:
            skipped.append(Skipped(file.stem, str(error)))
    return clips, skipped


def _audio_files(path: Path, progress: Progress) -> list[Path]:
    if not path.exists():
        raise SegtrainError(f"{path}: there is no such folder or file; check the path")
    if not path.is_dir():
        return [path]
    listing = Listing(path, own_output=True)  # The clips that `align --also clips` wrote make good examples.
    if not listing.audio:
        raise SegtrainError(f"{path}: found {listing.describe()}, and no audio; give a clip, or a folder of clips")
    if others := [name for name in listing.names if not is_audio(name)]:
        progress.note(f"Not audio, and so no examples: {first_few(others)}")
    for unreadable in listing.unreadable:
        progress.warn(unreadable.reason)
    return [path / name for name in listing.audio]


def _example_samples(path: Path, progress: Progress) -> Samples:
    """Reads a clip's word, without the silence around it."""
    if (seconds := duration_of(path)) > limits.EXAMPLE_SECONDS:
        cause = f"it lasts {seconds:.0f} s, and the limit for an example is {limits.EXAMPLE_SECONDS} s"
        raise SegtrainError(f"{path}: {cause}; cut the word out")
    spool, sound = AudioReader(spooled).read(path)
    if sound.warning:
        progress.warn(sound.warning)
    samples = spool.read(0, spool.length)
    levels = _decibels(samples)
    if np.ptp(levels) < _LEAST_RANGE_DB:
        raise SegtrainError(f"{path}: it holds a steady sound, and no word; check the clip")
    blocks = Clock(SAMPLE_RATE, window=_LEVEL_BLOCK, hop=_LEVEL_BLOCK)
    start, end = vad.only_word(levels.clip(min=levels.max() - _MOST_RANGE_DB), blocks, len(samples) / SAMPLE_RATE)
    return samples[to_samples(start, SAMPLE_RATE) : to_samples(end, SAMPLE_RATE)]


def _decibels(samples: Samples) -> Energy:
    """Measures each full block's level. Differencing removes the lowest frequencies, where noise wanders."""
    changes = np.diff(samples.astype(np.float64), prepend=samples[0])
    blocks = changes[: len(changes) // _LEVEL_BLOCK * _LEVEL_BLOCK].reshape(-1, _LEVEL_BLOCK)
    return np.asarray(10 * np.log10(np.mean(blocks**2, axis=1) + 1e-20), np.float32)


def example_finder(
    clips: Sequence[Clip],
    queries: Sequence[str],
    frames: SearchFrames,
    aligner: AlignerModel | None,
    analyse: Callable[[Iterator[Samples], int], Frames],
    group: ProcessGroup,
    progress: Progress,
) -> ExampleFinder:
    """Makes a template of each clip, and a finder for them all. `analyse` turns blocks of samples into frames."""
    front_end = frames.front_end
    clock = front_end.clock
    representation = Representation(front_end, aligner)
    carriers = list(itertools.islice(_carriers(frames), len(_PLACES_SECONDS)))
    if not carriers:
        progress.warn("no speech can be read from the recordings, so the examples are heard by themselves")
        carriers = [np.zeros(to_samples(_CARRIER_SECONDS, SAMPLE_RATE), np.float32)]

    def template(number: int) -> Frames:
        samples = clips[number].samples
        length = max(1, clock.frames_in(len(samples) / SAMPLE_RATE) - 1)
        hearings = []
        for carrier, place, speed in zip(itertools.cycle(carriers), _PLACES_SECONDS, _SPEEDS):
            clip = soxr.resample(samples, speed * SAMPLE_RATE, SAMPLE_RATE)
            heard = analyse(iter([_within(carrier, clip, place)]), SAMPLE_RATE)
            inside = clock.frames_in(place) + np.rint(np.arange(length) / speed).astype(int)
            hearings.append(representation.vectors(heard)[inside])
        audible = vad.audible_span(front_end.energy(heard[inside]))  # Heard with its soft ends, but matched without.
        return representation.template([hearing[audible] for hearing in hearings])

    templates = list(shared_map(template, len(clips), group, progress, "Hearing the examples"))
    numbers = {query: number for number, query in enumerate(queries)}
    return ExampleFinder(representation, templates, [numbers[clip.query] for clip in clips])


def _within(carrier: Samples, clip: Samples, place_seconds: float) -> Samples:
    """Inserts the clip into the carrier, which is scaled to the clip's loudness."""
    gain = _loudness(clip) / _loudness(carrier) if carrier.any() else 0
    before, after = np.split(np.float32(gain) * carrier, [to_samples(place_seconds, SAMPLE_RATE)])
    return np.concatenate([before, clip, after])


def _loudness(samples: Samples) -> float:
    """Gives a root mean square in which each sample counts by its own power, so that silence makes no difference."""
    powers = samples.astype(np.float64) ** 2
    return float(np.sqrt(np.average(powers, weights=powers)))


def _carriers(frames: SearchFrames) -> Iterator[Samples]:
    """Yields stretches of speech from random windows. An utterance that is too short is repeated."""
    dataset = frames.dataset
    clock = frames.front_end.clock
    reader = AudioReader(spooled, dataset.settings.corpus.channel)
    order = np.random.default_rng(0).permutation(len(frames.windows))
    for turn, chosen in enumerate(np.resize(order, _CARRIER_TRIES)):
        number, window = frames.windows[chosen]
        energy = frames.front_end.energy(dataset.read_frames(number, window.own))
        spoken = np.flatnonzero(vad.has_syllables(energy, clock) & (energy > np.median(energy)))
        if not len(spoken):
            continue
        utterance, sound = dataset.record(number)
        middle = clock.edge_time(window.own.start + np.random.default_rng(turn).choice(spoken))
        start = utterance.start + max(0, min(middle - _CARRIER_SECONDS / 2, sound.seconds - _CARRIER_SECONDS))
        end = min(start + _CARRIER_SECONDS, utterance.start + sound.seconds)
        with suppress(SegtrainError):  # A dataset outlives its audio.
            spool, _ = reader.read(utterance.audio, start, end, utterance.channel)
            yield np.resize(spool.read(0, spool.length), to_samples(_CARRIER_SECONDS, SAMPLE_RATE))
