"""Joins a corpus into one recording, and scores `segtrain transcribe` on it beside transformers' long-form decoding.

    python -m benchmarks.whisper FOLDER [--model openai/whisper-base] [--keep WORK] [options for segtrain transcribe]

The corpus must be 16 kHz mono. Neither is told the language. Edge errors are of the words that each has right.
"""

import json
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

from benchmarks.common import argument_parser, header, row, segtrain, workplace
from benchmarks.corpus import Word, read_ctm, read_utterances
from benchmarks.interviews import NAME, RATE, Recording


def plain(label: str) -> str:
    """In small letters, without punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", label).casefold()))


def score(recording: Recording, found: list[Word]) -> tuple[float, float]:
    """The word error rate in percent, and the mean edge error of the right words in ms."""
    truth = [plain(token) for line in recording.lines for token in line.split()]
    found = [word for word in found if plain(word.label)]
    labels = [plain(word.label) for word in found]
    errors = [
        np.subtract(found[block.b + offset][1:], recording.word_edges[block.a + offset])
        for block in Levenshtein.editops(truth, labels).as_matching_blocks()
        for offset in range(block.size)
    ]
    edges = np.abs(errors)
    mean_ms = 1000 * float(np.nanmean(edges)) if np.isfinite(edges).any() else float("nan")
    return 100 * Levenshtein.distance(truth, labels) / len(truth), mean_ms


def long_form(audio: Path, model: str, beams: int) -> list[Word]:
    """transformers' sequential decoding, with Whisper's own word times."""
    import transformers

    recogniser = transformers.pipeline("automatic-speech-recognition", model)
    samples, _ = soundfile.read(audio, dtype="float32")
    result = recogniser(
        {"raw": samples, "sampling_rate": RATE}, return_timestamps="word", generate_kwargs={"num_beams": beams}
    )
    words = [(chunk["text"], *chunk["timestamp"]) for chunk in result["chunks"]]
    return [Word(label, start, start if end is None else end) for label, start, end in words]


def kept(path: Path, work: Callable[[], list[Word]]) -> tuple[list[Word], float]:
    """The words and the seconds that they took. A folder that is kept has them from an earlier run."""
    if not path.is_file():
        began = time.perf_counter()
        words = work()
        path.write_text(json.dumps([words, time.perf_counter() - began]), encoding="utf-8")
    words, seconds = json.loads(path.read_text(encoding="utf-8"))
    return [Word(*word) for word in words], seconds


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--peer-beams", type=int, default=1, help="its pipeline's own default is 5")
    parser.add_argument("--keep", type=Path, metavar="WORK", help="a folder that keeps each row's words for later runs")
    options, transcribe_options = parser.parse_known_args()
    recording = Recording()
    for utterance in read_utterances(options.folder):
        recording.add_line(utterance, utterance.text)

    with workplace(options.keep) as work:
        corpus = work / "corpus"
        audio = (corpus if corpus.is_dir() else recording.write(corpus)) / f"{NAME}.flac"

        def ours(output: Path, *arguments: object) -> list[Word]:
            segtrain(*arguments, "-o", output)
            return read_ctm(output / "words.ctm")[NAME]

        drafting = "transcribe", audio, "--format=audio", "--model", options.model, *transcribe_options
        rows = {
            f"transformers, beam {options.peer_beams}": lambda: long_form(audio, options.model, options.peer_beams),
            "segtrain align with the true text": lambda: ours(work / "aligned", "align", corpus),
            "segtrain transcribe": lambda: ours(work / "draft", *drafting),
        }
        header("", "WER, %", "mean edge error, ms", "seconds")
        for name, words_of in rows.items():
            words, seconds = kept(work / f"{name}.json", words_of)
            row(name, *score(recording, words), round(seconds))


if __name__ == "__main__":
    main()
