"""Compares `segtrain align` with PocketSphinx and its English model, for error and CPU time on one core, on Linux.

    python -m benchmarks.peer FOLDER [--language de]

With `--language en`, PocketSphinx takes its own dictionary's pronunciations. The words that it lacks, and all words of
another language, get segtrain's: from `text.languages`, or without a language from `text.usual_sounds`, in the nearest
English phones (`text.phones.as_arpabet`). That work is not counted in PocketSphinx's time. Both also time the phones.

Errors are for the utterances that both timed. CPU time is user and system time, with starting up, but not with the
first run's compiling. PocketSphinx comes with the `benchmarks` extra.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

from pocketsphinx import Config

from benchmarks.common import EDGE_FIGURES, SEGTRAIN, argument_parser, evaluate, header, row, run, workplace
from benchmarks.corpus import bare_word, read_corpus, read_ctm, read_utterances, write_reference
from segtrain.text.languages import language_for
from segtrain.text.phones import as_arpabet, from_ipa
from segtrain.text.usual_sounds import usual_sounds

ANY_SOUND = "+SPN+"  # The model's phone for speech that it has no word for.

Dictionary = dict[str, list[str]]
"""Each word's pronunciations, as ARPAbet phones with spaces between."""


def own_pronunciations(words: set[str]) -> Dictionary:
    """What PocketSphinx's English dictionary has for these words."""
    dictionary = defaultdict(list)
    for line in Path(Config()["dict"]).read_text(encoding="utf-8").splitlines():
        name, phones = line.split(maxsplit=1)
        if (word := name.partition("(")[0]) in words:
            dictionary[word].append(phones)
    return dictionary


def lent_pronunciations(words: set[str], language: str | None) -> Dictionary:
    """segtrain's pronunciations of these words."""
    if language:
        language_for(language).prepare(sorted(words))
    dictionary = {}
    for word in words:
        in_ipa = language_for(language).pronunciations(word) if language else []
        readings = [list(map(from_ipa, phones.split())) for phones in in_ipa]
        readings = readings or [usual_sounds(list(filter(str.isalpha, word)))]
        in_arpabet = (as_arpabet([phone for sound in sounds for phone in sound]) for sounds in readings)
        variants = (" ".join(symbol for symbol, _ in symbols) or ANY_SOUND for symbols in in_arpabet)
        dictionary[word] = list(dict.fromkeys(variants))
    return dictionary


def write_dictionary(dictionary: Dictionary, path: Path) -> Path:
    with path.open("w", encoding="utf-8") as file:
        for word, variants in sorted(dictionary.items()):
            for number, phones in enumerate(variants, 1):
                print(word if number == 1 else f"{word}({number})", phones, file=file)
    return path


def cpu_seconds(*command: object) -> float:
    before = os.times()
    run(*command)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus/ and reference.ctm, or is a corpus without times")
    parser.add_argument("--language", metavar="CODE", help="for both aligners; English too must be named")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the alignments")
    options = parser.parse_args()
    language = options.language
    has_times = (options.folder / "reference.ctm").is_file()
    corpus = options.folder / "corpus" if has_times else options.folder
    utterances = read_utterances(options.folder) if has_times else read_corpus(corpus)
    words = {bare_word(token) for utterance in utterances for token in utterance.text.split()}
    own = own_pronunciations(words) if language and language.lower().split("-")[0] == "en" else {}
    lent = lent_pronunciations(words - own.keys(), language)
    print(f"PocketSphinx pronounces {len(own)} words by its own dictionary, and {len(lent)} as segtrain does")

    # Both processes inherit these.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["OMP_NUM_THREADS"] = "1"
    with workplace(options.keep) as folder:
        ours = folder / "aligned/words.ctm"
        peers = folder / "pocketsphinx.ctm"
        dictionary = write_dictionary(own | lent, folder / "words.dict")
        language_options = ["--language", language] if language else []
        run(*SEGTRAIN, "align", utterances[0].audio, "-o", folder / "first", *language_options)
        our_seconds = cpu_seconds(*SEGTRAIN, "align", corpus, "-o", ours.parent, *language_options)
        peers_seconds = cpu_seconds(sys.executable, "-m", "benchmarks.sphinx", corpus, dictionary, peers)

        timed_by_both = read_ctm(ours).keys() & read_ctm(peers).keys()
        reference = write_reference([one for one in utterances if one.id in timed_by_both], folder / "reference.ctm")
        figures = EDGE_FIGURES if has_times else ()
        header("aligner", *figures, "utterances timed", "CPU seconds", "times as fast")
        for name, times, seconds in (("segtrain", ours, our_seconds), ("PocketSphinx", peers, peers_seconds)):
            scores = evaluate(reference, times) if has_times else {}
            coverage = f"{len(read_ctm(times))} of {len(utterances)}"
            row(name, *(scores[figure] for figure in figures), coverage, seconds, peers_seconds / seconds)


if __name__ == "__main__":
    main()
