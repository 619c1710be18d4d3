"""Fits the weights of the words' confidence, and prints them for segtrain/aligner/parameters.py.

    python -m benchmarks.fit_confidence CORPUS[:LANGUAGE]...

Each corpus holds clean 16 kHz sentences with `.lab` files, which the built-in model has not been trained on. It needs
no reference times: the model's own times on the clean speech stand in for them. The speech is then made hard in three
ways, and the weights learn which words still come out within 100 ms.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy import optimize, signal, special

from benchmarks.common import argument_parser, segtrain, workplace
from benchmarks.conditions import in_a_room, with_pink_noise
from benchmarks.confidence import RIGHT_SECONDS
from benchmarks.conversation import RATE, Voice, spoken_part, write_conversation
from benchmarks.corpus import Utterance, Word, read_corpus, read_ctm
from benchmarks.mismatches import write_loosened
from segtrain.aligner import builtin, confidence
from segtrain.aligner.clock import UtteranceClock
from segtrain.aligner.mismatches.faintness import faintness_of
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.refinement.edges import outer_edges
from segtrain.aligner.text import Text
from segtrain.aligner.timing import Aligner
from segtrain.base.progress import Progress
from segtrain.base.records import Line
from segtrain.tasks.audio_frames import aligning_reader

CONVERSATION_MINUTES = 12
ROOM_SHARE = 0.6  # Of the utterances.
DRAWN_OUT_SHARE = 0.12  # Of the words.
HELD_SECONDS = (0.1, 0.5)
RIDGE = 1.0


def hesitation(word: np.ndarray, voice: Voice, random: np.random.Generator) -> list[np.ndarray]:
    """What comes before a word: now and then a filler, a false start, a breath or a pause."""

    def silence(longest: float) -> np.ndarray:
        return random.normal(0, 0.005, round(random.uniform(0, longest) * RATE))

    draw = random.random()
    if draw < 0.04:
        return [silence(0.3), voice.filler(), silence(0.4)]
    if draw < 0.06:
        return [word[: round(len(word) * random.uniform(0.3, 0.8))], silence(0.4)]
    if draw < 0.10:
        return [silence(0.5), voice.breath(), silence(0.2)]
    return [silence(0.8)] if draw < 0.14 else []


def drawn_out(word: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Holds the word's loudest sound, by adding up overlapping copies of it."""
    window = signal.windows.hann(RATE // 20, sym=False)
    hop = len(window) // 2
    first = int(signal.fftconvolve(word**2, window, "valid").argmax())
    grain = word[first : first + len(window)] * window
    held = np.tile(grain[:hop] + grain[hop:], round(random.uniform(*HELD_SECONDS) * RATE / hop))
    return np.r_[word[:first], word[first : first + hop], held, word[first + hop :]]


def hesitant_in_noise(utterance: Utterance, audio: Path, random: np.random.Generator) -> Utterance:
    samples, _ = soundfile.read(utterance.audio)
    samples /= samples[round(utterance.words[0].start * RATE) : round(utterance.words[-1].end * RATE)].std()
    voice = Voice(spoken_part(utterance)[0], random)
    sounds, words, copied = [], [], 0
    for word in utterance.words:
        first, stop = round(word.start * RATE), round(word.end * RATE)
        sounds += [samples[copied:first], *hesitation(samples[first:stop], voice, random)]
        start = sum(map(len, sounds)) / RATE
        is_drawn_out = random.random() < DRAWN_OUT_SHARE and stop - first > RATE // 10
        sounds.append(drawn_out(samples[first:stop], random) if is_drawn_out else samples[first:stop])
        words.append(Word(word.label, start, start + len(sounds[-1]) / RATE))
        copied = stop
    samples = np.concatenate([*sounds, samples[copied:]])
    if random.random() < ROOM_SHARE:
        samples += (in_a_room(samples, RATE, random) - samples) * random.uniform(0.4, 1.3)
    samples += (with_pink_noise(samples, RATE, random) - samples) * 10 ** (random.uniform(-12, 6) / 20)
    soundfile.write(audio, 0.9 * samples / np.abs(samples).max(), RATE)
    return utterance._replace(audio=audio, words=words)


def hard_speech(corpus: Path, language: str, folder: Path) -> tuple[list[Utterance], list[Utterance]]:
    """All of it, and the utterances with an added word. Timed as if verbatim, those show how a missed one looks."""
    language_options = ["--language", language] if language else []
    segtrain("align", corpus, "-o", folder / "clean", "--set=aligner.mismatches=false", *language_options)
    times = read_ctm(folder / "clean/words.ctm")
    clean = [one._replace(words=times[one.id]) for one in read_corpus(corpus) if times[one.id]]
    random = np.random.default_rng(0)
    hard = [hesitant_in_noise(one, folder / f"{number}.flac", random) for number, one in enumerate(clean)]
    hard += write_conversation(clean, folder / "conversation", CONVERSATION_MINUTES)
    loosened = write_loosened(clean, folder / "loosened")
    hard += [one.utterance for one in loosened if one.unsaid or not one.unwritten]
    return hard, [one.utterance for one in loosened if one.unsaid and not one.unwritten]


def examples(utterances: list[Utterance], language: str, mismatches: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each utterance's features, and whether each of its said words came out right."""
    model, parameters = builtin.model(), Parameters()
    model.settings = model.settings.with_values({"aligner.mismatches": mismatches})
    aligner, reader = Aligner(model, parameters), aligning_reader(model, None, Progress())
    for utterance in utterances:
        (frames, spectrum), sound = reader.read(utterance.audio)
        lines = [Line(tuple(utterance.text.split()))]
        pronouncer = model.pronouncer.for_text(lines[0].tokens, language)
        text = Text.of(pronouncer, lines, model.clock, slack=0, corrected=None)
        clock = UtteranceClock(model.clock, len(frames), 0, sound.seconds)
        faintness = faintness_of(model.front_end.energy(frames), spectrum, model.clock, parameters.faintness)
        findings, words = aligner.time_text(frames, faintness, text, lines, sound.seconds)
        if words and len(text.words) == len(utterance.words):
            times = aligner.refine(words, clock, text.corrected[findings.said], spectrum)
            true_edges = np.array([(word.start, word.end) for word in utterance.words])[findings.said]
            is_right = (np.abs(outer_edges(times) - true_edges) <= RIGHT_SECONDS).all(axis=1)
            yield confidence.features_of(findings, words, times, clock), is_right


def fit(features: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """Logistic regression."""

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = features @ weights
        loss = -special.log_expit(np.where(is_right, log_odds, -log_odds)).sum() + RIDGE * weights @ weights / 2
        return loss, features.T @ (special.expit(log_odds) - is_right) + RIDGE * weights

    return optimize.minimize(loss_and_gradient, np.zeros(features.shape[1]), jac=True).x


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpora", nargs="+", metavar="CORPUS[:LANGUAGE]")
    collected = []
    for argument in parser.parse_args().corpora:
        corpus, _, language = argument.partition(":")
        with workplace() as folder:
            hard, with_added_word = hard_speech(Path(corpus), language, folder)
            collected += examples(hard, language, mismatches=True)
            collected += examples(with_added_word, language, mismatches=False)
    features, is_right = map(np.concatenate, zip(*collected))
    print(f"# {len(is_right):,} words, of which {is_right.mean():.1%} are right")
    for name, weight in zip(confidence.FEATURES, fit(features, is_right)):
        print(f'"{name}": {weight:.3f},')


if __name__ == "__main__":
    main()
