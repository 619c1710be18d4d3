"""`segtrain run`, from nothing, on one recording of synthetic Mandarin whose transcript has no spaces.

    python -m benchmarks.mandarin [--minutes 5] [--keep FOLDER] [OPTIONS]

It needs espeak-ng's library (Debian: apt install espeak-ng), which says when each character begins. The text is drawn
at random from the 3,755 common characters of GB 2312, by Zipf's law. Further options go to `segtrain run`.
"""

import argparse
import ctypes
import ctypes.util
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import header, row, segtrain, workplace
from segtrain.alignments.word_times import read_times
from segtrain.base.settings import CorpusSettings

VOICE = b"cmn-latn-pinyin"
COMMON_CHARACTERS = 3_755
NOISE_LEVEL = 0.002
# From espeak-ng's speak_lib.h.
SYNCHRONOUS = 2
UTF8 = 1
END_OF_EVENTS = 0
WORD_EVENT = 1


class Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("message", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(Event))


class Synthesiser:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
        self.rate = self._library.espeak_Initialize(SYNCHRONOUS, 0, None, 0)
        self._callback = Callback(self._receive)
        self._library.espeak_SetSynthCallback(self._callback)
        self._library.espeak_SetVoiceByName(VOICE)

    def speak(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The samples, and when each character begins. Inside what it takes for one word, that is NaN."""
        self._samples: list[int] = []
        self._starts = np.full(len(text), np.nan)
        encoded = text.encode()
        self._library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, 0, 0, UTF8, None, None)
        return np.array(self._samples) / 2**15, self._starts

    def _receive(self, samples: ctypes.Array, count: int, events: ctypes.Array) -> int:
        self._samples += samples[:count] if count else []
        for event in events:
            if event.type == END_OF_EVENTS:
                return 0
            if event.type == WORD_EVENT and event.text_position <= len(self._starts):
                self._starts[event.text_position - 1] = event.milliseconds / 1000
        return 0


def write_recording(folder: Path, minutes: float) -> np.ndarray:
    """Returns the true start of each character."""
    random = np.random.default_rng(0)
    codes = (bytes([0xB0 + number // 94, 0xA1 + number % 94]) for number in range(COMMON_CHARACTERS))
    characters = random.permutation([code.decode("gb2312") for code in codes])
    weights = 1 / np.arange(10, 10 + COMMON_CHARACTERS)
    synthesiser = Synthesiser()
    lines = []
    parts = []
    starts = []
    seconds = 0.0
    while seconds < 60 * minutes:
        sentence = "".join(random.choice(characters, random.integers(6, 18), p=weights / weights.sum()))
        samples, own_starts = synthesiser.speak(sentence)
        lines.append(sentence + "。")
        starts.append(seconds + own_starts)
        parts.append(np.pad(samples, (0, int(random.uniform(0.2, 0.8) * synthesiser.rate))))
        seconds += len(parts[-1]) / synthesiser.rate
    samples = np.concatenate(parts)
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / "long.flac", samples + random.normal(0, NOISE_LEVEL, len(samples)), synthesiser.rate)
    (folder / "long.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return np.concatenate(starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--keep", type=Path)
    options, passed_on = parser.parse_known_args()
    with workplace(options.keep) as folder:
        expected = write_recording(folder / "corpus", options.minutes)
        cost = segtrain("run", folder / "corpus", "-o", folder / "out", "--overwrite", *passed_on)
        words = read_times(folder / "out", CorpusSettings()).recordings["long"]
    errors = 1000 * np.abs([word.start for word in words] - expected)[~np.isnan(expected)]
    header("characters", "different", "scored", "mean (ms)", "median", "within 50 ms", "seconds")
    different = len({word.label[0] for word in words})
    row(len(words), different, len(errors), errors.mean(), np.median(errors), 100 * np.mean(errors <= 50), cost.seconds)


if __name__ == "__main__":
    main()
