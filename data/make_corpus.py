"""Makes a synthetic corpus with exact word times from sentences.txt. It needs flite (Debian: apt install flite).

    python data/make_corpus.py data                                  the embedded demo corpus
    python data/make_corpus.py OUT --utterances 200 --scramble --flac --lexicon [--snr 10 --reverb 0.4]

It writes OUT/corpus/<voice>/, OUT/reference.ctm and, when asked, OUT/lexicon.txt.
"""

import argparse
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

RATE = 16_000
VOICES = ("awb", "kal16", "rms", "slt")
# Playing a voice faster or slower moves its pitch and formants, which makes further speakers of it.
SPEEDS = (1.0, 0.92, 1.08, 1.15)


def speak(text: str, voice: str, stretch: float = 1.0) -> tuple[np.ndarray, list[tuple[str, float, float]]]:
    """The samples, and each phone with its start and end."""
    with tempfile.TemporaryDirectory() as folder:
        wave = Path(folder, "speech.wav")
        command = ["flite", "-voice", voice, "--setf", f"duration_stretch={stretch}", "-psdur", "-t", text, "-o", wave]
        fields = [field.split(":") for field in subprocess.check_output(list(map(str, command)), text=True).split()]
        samples, _ = soundfile.read(wave)
    ends = [float(end) for _, end in fields]
    return samples, [(name, start, end) for (name, _), start, end in zip(fields, [0, *ends], ends) if name != "pau"]


@functools.cache
def phone_count(word: str) -> int:
    return len(speak(word, "kal16")[1])


def degrade(samples: np.ndarray, snr: float | None, reverb: float, random: np.random.Generator) -> np.ndarray:
    """`reverb` is the time to decay by 60 dB. The direct sound is not delayed, so the word times hold."""
    if reverb:
        tail = random.normal(size=int(reverb * RATE)) * np.logspace(0, -3, int(reverb * RATE))
        response = np.r_[1, 0.7 * tail / np.linalg.norm(tail)]
        samples = scipy.signal.fftconvolve(samples, response)[: len(samples)]
    if snr is not None:
        noise = scipy.signal.lfilter([1], [1, -random.uniform(0.5, 0.98)], random.normal(size=len(samples)))
        samples = samples + noise * samples.std() / noise.std() * 10 ** (-snr / 20)
    return 0.7 * samples / np.abs(samples).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--utterances", type=int, default=120)
    parser.add_argument("--scramble", action="store_true", help="random words in 16 voices, so that no sentence recurs")
    parser.add_argument("--flac", action="store_true", help="lossless, in place of Ogg Opus")
    parser.add_argument("--lexicon", action="store_true")
    parser.add_argument("--stretch", type=float, default=1, help="below 1 for faster speech")
    parser.add_argument("--snr", type=float, help="add noise, this many dB below the speech")
    parser.add_argument("--reverb", type=float, default=0, help="seconds of reverberation")
    options = parser.parse_args()

    sentences = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
    running_text = [word.rstrip(".?").lower() for sentence in sentences for word in sentence.split()]
    random, room = np.random.default_rng(0), np.random.default_rng(1)
    reference, lexicon = [], set()
    for number in range(options.utterances):
        voice, speed, words = VOICES[number % 4], 1.0, sentences[number % len(sentences)].split()
        if options.scramble:
            speed, words = SPEEDS[number // 4 % 4], list(random.choice(running_text, random.integers(6, 12)))
        samples, phones = speak(" ".join(words), voice, options.stretch * random.uniform(0.85, 1.15))
        counts = [phone_count(word.strip(".,?").lower()) for word in words]
        if sum(counts) != len(phones):  # A word was said differently in context, so its edges are not known.
            continue
        name = f"{voice}-{speed}/{number:04d}" if options.scramble else f"{voice}/{number:04d}"
        for word, stop, count in zip(words, np.cumsum(counts), counts):
            start, end = phones[stop - count][1] / speed, phones[stop - 1][2] / speed
            reference.append(f"{name} 1 {start:.3f} {end - start:.3f} {word}\n")
            lexicon.add(f"{word.strip('.,?').lower()}\t{' '.join(p[0] for p in phones[stop - count : stop])}\n")
        samples = degrade(soxr.resample(samples, RATE * speed, RATE), options.snr, options.reverb, room)
        path = options.output / "corpus" / f"{name}.lab"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(" ".join(words) + "\n", encoding="utf-8")
        if options.flac:
            soundfile.write(path.with_suffix(".flac"), samples, RATE)
        else:
            soundfile.write(path.with_suffix(".ogg"), samples, RATE, subtype="OPUS", compression_level=0.93)
    (options.output / "reference.ctm").write_text("".join(reference), encoding="utf-8")
    if options.lexicon:
        (options.output / "lexicon.txt").write_text("".join(sorted(lexicon)), encoding="utf-8")


if __name__ == "__main__":
    main()
