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
from typing import NamedTuple

import numpy as np
import scipy.signal
import soundfile
import soxr

RATE = 16_000
VOICES = ("awb", "kal16", "rms", "slt")
# Playing a voice faster or slower moves its pitch and formants, which makes further speakers of it.
SPEEDS = (1.0, 0.92, 1.08, 1.15)
PAUSE = "pau"
PEAK = 0.7
REVERB_GAIN = 0.7


class Phone(NamedTuple):
    name: str
    start: float
    end: float


class Prompt(NamedTuple):
    """What one utterance says, and who says it."""

    id: str
    words: list[str]
    voice: str
    speed: float


def speak(text: str, voice: str, stretch: float = 1.0) -> tuple[np.ndarray, list[Phone]]:
    """The samples, and the phones without the pauses."""
    with tempfile.TemporaryDirectory() as folder:
        wave = Path(folder, "speech.wav")
        command = ["flite", "-voice", voice, "--setf", f"duration_stretch={stretch}"]
        command += ["-psdur", "-t", text, "-o", str(wave)]
        printed = subprocess.check_output(command, text=True)
        samples, _ = soundfile.read(wave)
    phones = []
    start = 0.0
    for field in printed.split():
        name, end_field = field.split(":")
        end = float(end_field)
        if name != PAUSE:
            phones.append(Phone(name, start, end))
        start = end
    return samples, phones


@functools.cache
def phone_count(word: str) -> int:
    _, phones = speak(word, "kal16")
    return len(phones)


def headword(word: str) -> str:
    return word.strip(".,?").lower()


def phones_by_word(words: list[str], phones: list[Phone]) -> list[list[Phone]] | None:
    """None if a word was said differently in context, so that its edges are not known."""
    counts = [phone_count(headword(word)) for word in words]
    if sum(counts) != len(phones):
        return None
    groups = []
    first = 0
    for count in counts:
        groups.append(phones[first : first + count])
        first += count
    return groups


def degrade(samples: np.ndarray, snr: float | None, reverb: float, random: np.random.Generator) -> np.ndarray:
    if reverb:
        samples = add_reverb(samples, reverb, random)
    if snr is not None:
        samples = add_noise(samples, snr, random)
    return PEAK * samples / np.abs(samples).max()


def add_reverb(samples: np.ndarray, seconds: float, random: np.random.Generator) -> np.ndarray:
    """`seconds` is the time to decay by 60 dB. The direct sound is not delayed, so the word times hold."""
    tail_length = int(seconds * RATE)
    decay = np.logspace(0, -3, tail_length)
    tail = random.normal(size=tail_length) * decay
    impulse_response = np.r_[1, REVERB_GAIN * tail / np.linalg.norm(tail)]
    return scipy.signal.fftconvolve(samples, impulse_response)[: len(samples)]


def add_noise(samples: np.ndarray, snr: float, random: np.random.Generator) -> np.ndarray:
    """White noise through a random one-pole low-pass filter, `snr` dB below the speech."""
    pole = random.uniform(0.5, 0.98)
    white = random.normal(size=len(samples))
    noise = scipy.signal.lfilter([1], [1, -pole], white)
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr / 20)


def sentence_prompt(number: int, sentences: list[str]) -> Prompt:
    voice = VOICES[number % len(VOICES)]
    sentence = sentences[number % len(sentences)]
    return Prompt(f"{voice}/{number:04d}", sentence.split(), voice, speed=1.0)


def scrambled_prompt(number: int, running_text: list[str], random: np.random.Generator) -> Prompt:
    turn, voice_index = divmod(number, len(VOICES))
    voice = VOICES[voice_index]
    speed = SPEEDS[turn % len(SPEEDS)]
    word_count = random.integers(6, 12)
    words = list(random.choice(running_text, word_count))
    return Prompt(f"{voice}-{speed}/{number:04d}", words, voice, speed)


def ctm_line(prompt: Prompt, word: str, phones: list[Phone]) -> str:
    start = phones[0].start / prompt.speed
    end = phones[-1].end / prompt.speed
    return f"{prompt.id} 1 {start:.3f} {end - start:.3f} {word}\n"


def lexicon_line(word: str, phones: list[Phone]) -> str:
    pronunciation = " ".join(phone.name for phone in phones)
    return f"{headword(word)}\t{pronunciation}\n"


def write_utterance(corpus: Path, prompt: Prompt, samples: np.ndarray, flac: bool) -> None:
    transcript = corpus / f"{prompt.id}.lab"
    transcript.parent.mkdir(parents=True, exist_ok=True)
    transcript.write_text(" ".join(prompt.words) + "\n", encoding="utf-8")
    if flac:
        soundfile.write(transcript.with_suffix(".flac"), samples, RATE)
    else:
        soundfile.write(transcript.with_suffix(".ogg"), samples, RATE, subtype="OPUS", compression_level=0.93)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--utterances", type=int, default=120)
    parser.add_argument("--scramble", action="store_true", help="random words in 16 voices, so that no sentence recurs")
    parser.add_argument("--flac", action="store_true", help="lossless, in place of Ogg Opus")
    parser.add_argument("--lexicon", action="store_true")
    parser.add_argument("--stretch", type=float, default=1, help="below 1 for faster speech")
    parser.add_argument("--snr", type=float, help="add noise, this many dB below the speech")
    parser.add_argument("--reverb", type=float, default=0, help="seconds of reverberation")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    text = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8")
    sentences = text.splitlines()
    running_text = [word.rstrip(".?").lower() for word in text.split()]
    # Two generators, so that noise and reverberation leave the speech as it is.
    speech_random = np.random.default_rng(0)
    room_random = np.random.default_rng(1)

    reference = []
    lexicon = set()
    for number in range(options.utterances):
        if options.scramble:
            prompt = scrambled_prompt(number, running_text, speech_random)
        else:
            prompt = sentence_prompt(number, sentences)
        stretch = options.stretch * speech_random.uniform(0.85, 1.15)
        samples, phones = speak(" ".join(prompt.words), prompt.voice, stretch)
        pronunciations = phones_by_word(prompt.words, phones)
        if pronunciations is None:
            continue
        for word, word_phones in zip(prompt.words, pronunciations):
            reference.append(ctm_line(prompt, word, word_phones))
            lexicon.add(lexicon_line(word, word_phones))
        samples = soxr.resample(samples, RATE * prompt.speed, RATE)
        samples = degrade(samples, options.snr, options.reverb, room_random)
        write_utterance(options.output / "corpus", prompt, samples, options.flac)

    (options.output / "reference.ctm").write_text("".join(reference), encoding="utf-8")
    if options.lexicon:
        (options.output / "lexicon.txt").write_text("".join(sorted(lexicon)), encoding="utf-8")


if __name__ == "__main__":
    main()
