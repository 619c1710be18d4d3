"""Time and memory of a search for 100 words, as a corpus is repeated to many hours. The first extracts the frames.

python -m benchmarks.search CORPUS RUN [--hours 1 4] [--one-file]
"""

import argparse
from pathlib import Path

import soundfile

from benchmarks.alignment import as_corpus
from benchmarks.common import header, row, segtrain, workplace
from benchmarks.halves import key
from benchmarks.scaling import repeated
from segtrain.base.records import Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus

_QUERIES = 100


def as_one_file(utterances: list[Utterance], path: Path) -> Path:
    with soundfile.SoundFile(path, "w", soundfile.info(utterances[0].audio).samplerate, channels=1) as file:
        for utterance in utterances:
            file.write(soundfile.read(utterance.audio)[0])
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 4])
    parser.add_argument("--one-file", action="store_true")
    options = parser.parse_args()
    utterances = read_corpus(options.corpus, CorpusSettings()).utterances
    words = sorted({key(token) for utterance in utterances for token in utterance.tokens if len(key(token)) >= 5})

    header("hours", "first search (s)", "next search (s)", "ratio", "its private memory (MB)", "with mapped files")
    for hours in options.hours:
        with workplace(None) as folder:
            chosen = repeated(utterances, hours)
            audio = as_one_file(chosen, folder / "all.wav") if options.one_file else as_corpus(chosen, folder / "all")
            (folder / "words.txt").write_text("\n".join(words[:: len(words) // _QUERIES or 1][:_QUERIES]), "utf-8")
            arguments = ("search", audio, "--model", options.run, "--words", folder / "words.txt", "-o", folder / "out")
            first, again = segtrain(*arguments), segtrain(*arguments)
            ratio = f"{again.seconds / first.seconds:.2f}"
            row(f"{hours:g}", first.seconds, again.seconds, ratio, round(again.private_mb), round(again.resident_mb))


if __name__ == "__main__":
    main()
