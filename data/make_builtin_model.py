"""Makes the built-in model from synthetic speech. It needs espeak-ng and flite (Debian: apt install espeak-ng flite).

    python data/make_builtin_model.py WORKPLACE

It writes a corpus and a run into WORKPLACE, and the network's weights into the package.

The model has to know only roughly what each Latin letter sounds like anywhere. So most of its text is made-up words,
read by the spelling rules of many languages, in many voices and rooms.
"""

import argparse
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import soundfile
import soxr
from make_corpus import RATE, VOICES, degrade, speak

from segtrain.aligner import builtin
from segtrain.tasks.loading import open_model

UTTERANCES = 2_400
COMMON_ONSETS = "p t k b d g m n s l r f v p t k m n s l r pr tr kl st"
# By espeak-ng's name for the language: the onsets that it adds to the common ones.
ONSETS = {
    "cs": "c z j h ch",
    "de": "sch z w h j ch",
    "es": "c ch j y qu ll",
    "fi": "h j",
    "fr": "ch j qu z",
    "hu": "sz z cs j h gy",
    "id": "c j h w y ng",
    "it": "c ch z qu gl sc",
    "nl": "w h j z",
    "pl": "c z w j sz cz",
    "pt": "c x j z qu",
    "sw": "ch sh j h w y z mb nd ng",
    "tr": "c h y z",
    "uz": "q x h sh ch y z",
}
NUCLEI = "a e i o u a e i o u a ai au ia"
CODAS = "n m s l r k t ng"
CODA_SHARE = 0.25
ESPEAK_VARIANTS = "m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5 klatt klatt2 klatt3"
# flite's voices come from recordings of people. Given phones, they read with the letters' continental values.
FLITE_ONSETS = "h w y z c j x"
FLITE_PHONES = {"a": "aa", "e": "eh", "i": "iy", "o": "ao", "u": "uw", "h": "hh", "c": "ch", "j": "jh", "x": "sh"}
TRAINING = [
    "model.dropout=0.2",
    "train.epochs=24",
    "train.batch_size=16",
    "train.learning_rate=0.002",
    "train.schedule=constant",
    "augment.noise=0.5",
    "augment.warp=0.12",
    "augment.band_mask=0.1",
]


def made_up_words(onsets: str, random: np.random.Generator) -> list[str]:
    def syllable() -> str:
        coda = random.choice(CODAS.split()) if random.random() < CODA_SHARE else ""
        return random.choice(f"{COMMON_ONSETS} {onsets}".split()) + random.choice(NUCLEI.split()) + coda

    syllable_counts = random.integers(1, 4, size=random.integers(4, 9))
    return ["".join(syllable() for _ in range(count)) for count in syllable_counts]


def by_espeak(random: np.random.Generator) -> tuple[list[str], np.ndarray]:
    language = random.choice(list(ONSETS))
    words = made_up_words(ONSETS[language], random)
    voice = f"{language}+{random.choice(ESPEAK_VARIANTS.split())}"
    command = ["espeak-ng", "-v", voice, "-s", str(random.integers(130, 210)), "-p", str(random.integers(25, 75))]
    samples, rate = soundfile.read(io.BytesIO(subprocess.check_output([*command, "--stdout", " ".join(words)])))
    return words, soxr.resample(samples, rate, RATE)


def by_flite_from_phones(random: np.random.Generator) -> tuple[list[str], np.ndarray]:
    words = made_up_words(FLITE_ONSETS, random)
    phones = " ".join(FLITE_PHONES.get(letter, letter) for letter in "".join(words))
    stretch = f"duration_stretch={random.uniform(0.7, 1.1)}"
    command = ["flite", "-voice", random.choice(VOICES), "--setf", stretch, "-p", f"pau {phones} pau"]
    samples, _ = soundfile.read(io.BytesIO(subprocess.check_output([*command, "-o", "/dev/stdout"])))
    return words, samples


def by_flite_in_english(random: np.random.Generator) -> tuple[list[str], np.ndarray]:
    running_text = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").split()
    words = [word.strip(".,?").lower() for word in random.choice(running_text, random.integers(6, 12))]
    samples, _ = speak(" ".join(words), random.choice(VOICES), random.uniform(0.8, 1.2))
    return words, samples


def in_a_room(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    speed = random.uniform(0.87, 1.18)
    silences = (random.uniform(0.05, 0.5, size=2) * RATE).astype(int)
    samples = np.pad(soxr.resample(samples, RATE * speed, RATE), silences)
    return degrade(samples, random.uniform(5, 35), random.choice([0, 0.15, 0.3, 0.5]), random)


def write_corpus(folder: Path) -> None:
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    synthesisers = [by_espeak, by_espeak, by_flite_from_phones, by_flite_from_phones, by_espeak, by_flite_in_english]
    for number in range(UTTERANCES):
        words, samples = synthesisers[number % len(synthesisers)](random)
        soundfile.write(folder / f"{number:04d}.flac", in_a_room(samples, random), RATE)
        (folder / f"{number:04d}.lab").write_text(" ".join(words) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workplace", type=Path)
    workplace = parser.parse_args().workplace
    write_corpus(workplace / "corpus")
    settings = [*TRAINING, f"aligner.states={builtin.STATES}"]
    command = [sys.executable, "-m", "segtrain_cli", "run", workplace / "corpus", "-o", workplace]
    subprocess.run([*command, *(f"--set={setting}" for setting in settings)], check=True)

    model = open_model(workplace / "run")
    assert "".join(model.alphabet.units) == builtin.LETTERS
    weights = {name: value.numpy() for name, value in model.network.state_dict().items()}
    safetensors.numpy.save_file(weights, builtin.WEIGHTS)


if __name__ == "__main__":
    main()
