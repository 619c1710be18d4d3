"""Makes a corpus into one side of a telephone conversation, and scores the word times and confidences on it.

    python -m benchmarks.conversation FOLDER [--align] [--minutes 12] [options for segtrain run or align]

Each recording is about a minute of the corpus's sentences, with one line of text. Between the sentences are breaths,
laughs and fillers, which the text lacks, and the other side is faintly audible. Those three are synthetic, with the
vocal tract of the sentence's loudest vowel. The corpus must be 16 kHz mono.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import linalg, signal

from benchmarks.common import argument_parser, evaluate, header, row, segtrain, workplace
from benchmarks.conditions import TELEPHONE_RATE, in_telephone_band
from benchmarks.confidence import Scored
from benchmarks.corpus import Utterance, Word, read_utterances, write_reference

RATE = 16_000
SPEED = 1.12
RECORDING_SECONDS = 55
MARGIN_SECONDS = 0.03  # Kept around a sentence's words.
LISTENING_SHARE = 0.35  # Of the pauses, in which the other side talks.
# In dB, beside the speech.
OTHER_SIDE_LEVELS = (-30, -16)
LINE_NOISE_LEVEL = -38
BREATH_LEVELS = (-24, -10)
LAUGH_LEVELS = (-8, 2)
FILLER_LEVELS = (-9, -2)
LPC_ORDER = 16
LAUGH_HZ = 5


def at_level(samples: np.ndarray, decibels: float) -> np.ndarray:
    return samples / samples.std() * 10 ** (decibels / 20)


def spoken_part(utterance: Utterance) -> tuple[np.ndarray, float]:
    """A sentence without the silence around it, and the time at which that begins."""
    samples, _ = soundfile.read(utterance.audio)
    start = max(0, utterance.words[0].start - MARGIN_SECONDS)
    part = samples[round(start * RATE) : round((utterance.words[-1].end + MARGIN_SECONDS) * RATE)]
    return at_level(part * signal.windows.tukey(len(part), 2 * MARGIN_SECONDS * RATE / len(part)), 0), start


class Voice:
    """Makes sounds that are no words, by linear prediction from a sentence's loudest vowel."""

    def __init__(self, sentence: np.ndarray, random: np.random.Generator) -> None:
        window = np.hanning(RATE // 20)
        first = int(signal.fftconvolve(sentence**2, window, "valid").argmax())
        vowel = np.diff(sentence[first : first + len(window)], prepend=0) * window
        correlation = signal.correlate(vowel, vowel)[len(vowel) - 1 :]
        self._tract = np.r_[1, -linalg.solve_toeplitz(correlation[:LPC_ORDER], correlation[1 : LPC_ORDER + 1])]
        periods = np.arange(RATE // 350, RATE // 80)
        self._pitch = RATE / periods[correlation[periods].argmax()]
        self._random = random

    def _sound(self, seconds: tuple[float, float], pitch_factor: float, breathiness: float) -> np.ndarray:
        length = round(self._random.uniform(*seconds) * RATE)
        cycles = np.cumsum(self._pitch * pitch_factor * np.linspace(1, 0.85, length)) / RATE
        pulses = signal.lfilter([1], [1, -0.95], np.diff(np.floor(cycles), prepend=0))
        source = (1 - breathiness) * at_level(pulses - pulses.mean(), 0) + breathiness * self._random.normal(
            size=length
        )
        return signal.lfilter([1], self._tract, source) * signal.windows.tukey(length, 0.4)

    def breath(self) -> np.ndarray:
        return at_level(self._sound((0.25, 0.6), 1, breathiness=1), self._random.uniform(*BREATH_LEVELS))

    def filler(self) -> np.ndarray:
        return at_level(self._sound((0.25, 0.7), 0.9, breathiness=0.02), self._random.uniform(*FILLER_LEVELS))

    def laugh(self) -> np.ndarray:
        sound = self._sound((0.5, 1.4), 1.5, breathiness=0.2)
        bursts = 0.05 + np.sin(np.pi * LAUGH_HZ * np.arange(len(sound)) / RATE) ** 4
        return at_level(sound * bursts, self._random.uniform(*LAUGH_LEVELS))


def between_sentences(voice: Voice, other_side: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """What comes before a sentence. The sounds of the speaker come close to it, or to the sentence before."""

    def silence(longest: float) -> np.ndarray:
        return np.zeros(round(random.uniform(0.03, longest) * RATE))

    if random.random() < 0.15:
        yield from (silence(0.3), voice.laugh())
    if random.random() < LISTENING_SHARE:
        yield from (silence(0.5), other_side)
    yield silence(0.7)
    if random.random() < 0.5:
        yield from (voice.breath(), silence(0.2))
    if random.random() < 0.15:
        yield from (voice.filler(), silence(0.4))


def write_conversation(utterances: list[Utterance], folder: Path, minutes: float, seed: int = 0) -> list[Utterance]:
    """Writes the recordings into the folder, and returns them with their true times."""
    random = np.random.default_rng(seed)
    waiting = [one for one in reversed(utterances) if len(one.words) == len(one.text.split())]
    others = list(waiting)
    folder.mkdir(parents=True)
    recordings: list[Utterance] = []
    while waiting and len(recordings) < minutes:
        sounds: list[np.ndarray] = []
        words: list[Word] = []
        other_level = random.uniform(*OTHER_SIDE_LEVELS)
        while waiting and sum(map(len, sounds)) < RECORDING_SECONDS * SPEED * RATE:
            utterance = waiting.pop()
            sentence, start = spoken_part(utterance)
            other_side, _ = spoken_part(others[random.integers(len(others))])
            sounds += between_sentences(Voice(sentence, random), at_level(other_side, other_level), random)
            shift = sum(map(len, sounds)) / RATE - start
            for token, word in zip(utterance.text.split(), utterance.words):
                words.append(Word(token, (word.start + shift) / SPEED, (word.end + shift) / SPEED))
            sounds.append(at_level(sentence, random.normal(0, 3)))
        samples = soxr.resample(np.concatenate([*sounds, np.zeros(RATE // 2)]), SPEED * RATE, RATE)
        samples += at_level(random.normal(size=len(samples)), LINE_NOISE_LEVEL)
        samples = soxr.resample(in_telephone_band(samples, RATE, random), RATE, TELEPHONE_RATE)
        audio = folder / f"side-{len(recordings):02}.wav"
        soundfile.write(audio, 0.9 * samples / np.abs(samples).max(), TELEPHONE_RATE, "ULAW")
        recordings.append(Utterance(audio.stem, audio, " ".join(word.label for word in words), words))
        audio.with_suffix(".lab").write_text(recordings[-1].text, encoding="utf-8")
    return recordings


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm")
    parser.add_argument("--align", action="store_true", help="use the built-in model as it is")
    parser.add_argument("--minutes", type=float, default=12)
    parser.add_argument("--seed", type=int, default=0, help="for the conversation")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the recordings and the run")
    options, other_options = parser.parse_known_args()
    with workplace(options.keep) as folder:
        corpus, output = folder / "corpus", folder / "out"
        recordings = write_conversation(read_utterances(options.folder), corpus, options.minutes, options.seed)
        segtrain("align" if options.align else "run", corpus, "-o", output, *other_options)
        scores = evaluate(write_reference(recordings, folder / "reference.ctm"), output)
        scored = Scored.of(recordings, output)
        header(
            "mean_ms", "median_ms", "words", "over 250 ms off", "of those, in lines that are ok", "area under the curve"
        )
        gross = scored.is_gross
        row(scores["mean_ms"], scores["median_ms"], len(gross), gross.sum(), (gross & scored.is_ok).sum(), scored.area)


if __name__ == "__main__":
    main()
