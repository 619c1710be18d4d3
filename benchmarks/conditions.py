"""Makes clean speech harder, in ways that keep its reference times true.

The waveform is changed, so this shares no code with the built-in model's training, which degrades frames.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from scipy import signal

from benchmarks.corpus import Utterance, Word

NOISE_SNR_DB = 10
LOWEST_NOISE_HZ = 20  # Or much of the noise's power would be inaudible.
RT60_SECONDS = 0.6
TELEPHONE_BAND_HZ = (300, 3400)
TELEPHONE_RATE = 8_000
CHILD_SPEED = 1.25


def unchanged(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    return samples


def with_pink_noise(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """The signal's power is that of the whole utterance, with its pauses."""
    hertz = np.fft.rfftfreq(len(samples), 1 / rate)
    gains = (hertz >= LOWEST_NOISE_HZ) / np.sqrt(hertz.clip(min=LOWEST_NOISE_HZ))
    noise = np.fft.irfft(gains * np.fft.rfft(random.normal(size=len(samples))), len(samples))
    return samples + noise * samples.std() / noise.std() * 10 ** (-NOISE_SNR_DB / 20)


def in_a_room(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """The direct sound comes at time 0, and decaying noise of the same energy follows it."""
    seconds = np.arange(1, RT60_SECONDS * rate) / rate
    tail = random.normal(size=len(seconds)) * 1000 ** (-seconds / RT60_SECONDS)
    impulse_response = np.concatenate([[1], tail / np.linalg.norm(tail)])
    return signal.fftconvolve(samples, impulse_response)[: len(samples)]


def in_telephone_band(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """Filters forwards and backwards, which delays nothing."""
    return signal.sosfiltfilt(signal.butter(4, TELEPHONE_BAND_HZ, "bandpass", fs=rate, output="sos"), samples)


class Condition(NamedTuple):
    change: Callable[[np.ndarray, int, np.random.Generator], np.ndarray] = unchanged
    speed: float = 1.0
    """Pitch and formants rise by this factor, and times shrink by it."""
    rate: int | None = None
    encoding: str = "PCM_16"

    def write_corpus(self, utterances: list[Utterance], folder: Path) -> Path:
        for utterance in utterances:
            samples, rate = soundfile.read(utterance.audio, always_2d=True)
            random = np.random.default_rng(zlib.crc32(utterance.id.encode()))
            changed = self.change(samples.mean(axis=1), rate, random)
            new_rate = self.rate or rate
            changed = soxr.resample(changed, self.speed * rate, new_rate)
            unclipped = changed / max(1, np.abs(changed).max())
            (folder / utterance.id).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / f"{utterance.id}.wav", unclipped, new_rate, self.encoding)
            (folder / f"{utterance.id}.lab").write_text(utterance.text, encoding="utf-8")
        return folder

    def retimed(self, utterance: Utterance) -> Utterance:
        words = [Word(word.label, word.start / self.speed, word.end / self.speed) for word in utterance.words]
        return utterance._replace(words=words)


CONDITIONS = {
    "clean": Condition(),
    "noise": Condition(with_pink_noise),
    "room": Condition(in_a_room),
    "telephone": Condition(in_telephone_band, rate=TELEPHONE_RATE, encoding="ULAW"),
    "child": Condition(speed=CHILD_SPEED),
}
