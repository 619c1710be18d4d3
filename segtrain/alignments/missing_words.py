"""Lists the words of an alignment folder that its aligner's lexicon lacks, so that a user can add them."""

from collections import Counter

from segtrain.alignments import layout
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.formatting import counted, first_few
from segtrain.base.progress import Progress
from segtrain.base.storage.files import csv_line
from segtrain.base.storage.folder import OutputFolder
from segtrain.text.phone_pronunciation import PhonePronouncer
from segtrain.text.pronunciation import NO_PHONES, Pronouncer

_NAMED_WORDS = 10


def list_missing_words(folder: OutputFolder, pronouncer: Pronouncer, progress: Progress) -> None:
    """Writes the list, commonest first. It covers the whole folder, with what other commands aligned there."""
    counts: Counter[str] = Counter()
    first_utterances: dict[str, str] = {}
    for record in StoredAlignment(folder.path).utterances() if pronouncer.lexicon else ():
        for label in filter(pronouncer.is_missing, record.labels):
            key = pronouncer.key(label) or label
            counts[key] += 1
            first_utterances.setdefault(key, record.id)
    if not counts:
        folder.discard(layout.MISSING_WORDS)
        return
    words = sorted(counts, key=lambda word: (-counts[word], word))
    rows = [(word, counts[word], first_utterances[word]) for word in words]
    folder.write(layout.MISSING_WORDS, "".join(map(csv_line, [("word", "count", "first_utterance"), *rows])))
    lack = f"the lexicon lacks {counted(len(words), 'word')}: {first_few(words, _NAMED_WORDS)}"
    effect = f"they are timed by their letters and have {NO_PHONES} for phones"
    if isinstance(pronouncer, PhonePronouncer):
        effect = "their phones are guessed"
    progress.warn(f"{lack}; {effect}, and {folder.path / layout.MISSING_WORDS} lists them all")
