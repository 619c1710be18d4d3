"""The commands that apply a model to audio: align, search, segment, transcribe and embed."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from segtrain.base.formatting import counted, duration, first_few
from segtrain.base.limits import HITS_PER_QUERY
from segtrain.base.statistics import AlignmentCounts, sound_without_text

from . import options
from .terminal import Messages, command_line, say, working

_QUERIES_SHOWN = 5


@click.command()
@click.argument("corpus", type=options.PATH)
@click.option(
    "--model", type=options.PATH, metavar="RUN", help="The folder that train wrote, if not the built-in model."
)
@options.output(metavar="OUT", help="The alignment folder.")
@click.option("--text", help="For one audio file: its transcript, or a text file that holds it.")
@options.also
@options.common(*options.CORPUS, "pretrained", "language", "lexicon")
def align(
    corpus: Path, model: Path | None, output: Path, text: str | None, also: tuple[str, ...], common: options.Common
) -> None:
    """Time the words of one audio file or of a corpus, at once, with the built-in model or your own.

    \b
    Example:
      segtrain align story.wav --text story.txt -o out
      segtrain align story.wav --text story.txt --language de -o out
      segtrain align new-corpus --model run -o aligned --also csv
    """
    from segtrain.commands.align import align_corpus

    with working() as (group, progress):
        counts = align_corpus(
            corpus, model, output, common.choices, group, progress, text, also, common.device, common.strict
        )
    if counts:
        _end_with_alignment(counts, output, also, common)


@click.command()
@click.argument("audio", type=options.PATH)
@click.option("--model", type=options.PATH, metavar="RUN", help="An aligner's run, if not the built-in model.")
@options.output(metavar="OUT", help="The folder for hits.csv, TextGrids, a page, and the audio's frames.")
@click.option("--word", "words", multiple=True, metavar="W", help="A word or phrase, as it is spelt. Repeatable.")
@click.option("--words", "word_file", type=options.PATH, metavar="FILE", help="A text file with one on each line.")
@click.option(
    "--example",
    "examples",
    type=options.PATH,
    multiple=True,
    help="A clip of one word, or a folder of them. A file's name is its query. Repeatable.",
)
@click.option(
    "--top", type=click.IntRange(min=1), default=HITS_PER_QUERY, show_default=True, metavar="N", help="Hits per query."
)
@options.common(*options.CORPUS, "pretrained", "language", "lexicon")
def search(
    audio: Path,
    model: Path | None,
    output: Path,
    words: tuple[str, ...],
    word_file: Path | None,
    examples: tuple[Path, ...],
    top: int,
    common: options.Common,
) -> None:
    """Find words in audio that has no transcript, by their spelling or by a spoken example.

    AUDIO is a recording, a folder of them or a dataset. Its frames stay in OUT/frames, so the next search is quick.

    \b
    Example:
      segtrain search hours --word water --word fire -o found
      segtrain search hours --model run --words words.txt -o found
      segtrain search hours --pretrained openai/whisper-base --example clips -o found
    """
    is_by_spelling = bool(words or word_file)
    if is_by_spelling and examples:
        raise click.UsageError("words and examples are scored differently; search for them one after the other")
    if not is_by_spelling and not examples:
        raise click.UsageError("there is nothing to search for; give --word, --words or --example")
    for word in words:
        if word.lower().endswith((".txt", ".csv")):
            raise click.UsageError(f"{word} looks like a file; give a list of words with --words")
        if re.search(r"\w[,;]\w", word):
            raise click.UsageError(f"{word} looks like several words; give --word for each, or put a space in a phrase")

    from segtrain.commands.search import Request, search

    with working() as (group, progress):
        request = Request(words, word_file, examples, top)
        found = search(audio, model, output, request, common.choices, group, progress, common.device, common.strict)
    if found is None:
        return
    best = {hit.query: hit for hit in reversed(found.hits)}
    counts = f"{counted(len(found.hits), 'hit')} for {len(best):,} of {len(found.queries):,} queries"
    say(f"Searched {duration(found.seconds)}: {counts}, in {output / 'hits.csv'}")
    for hit in sorted(best.values(), key=lambda hit: -hit.score)[:_QUERIES_SHOWN]:
        say(f"  {hit.query}: best score {hit.score:.2f}, in {hit.recording} at {hit.start:.2f} s")
    if missing := [query for query in found.queries if query not in best]:
        say(f"Not found, as no speech there is like them: {first_few(missing)}")
    if found.skipped:
        say(f"Skipped: {len(found.skipped)}, listed in {output / 'skipped.csv'}")
    say(f"Next, to hear them and confirm the right ones: {command_line('review', output)}")
    say(f"  or open {output / 'report.html'}")
    if found.frames != audio:
        again = command_line("search", found.frames, "-o", "OTHER")
        say(f"  A search into the same folder reuses the frames, and so does: {again} ...")
    common.enforce_strict(len(found.skipped), output / "skipped.csv")


@click.command()
@click.argument("audio", type=options.PATH)
@options.model
@options.output(metavar="OUT", help="The alignment folder.")
@click.option("--names", type=options.PATH, metavar="FILE", help="Your words for discovered types, as in w12,water.")
@options.also
@options.common(*options.CORPUS, "pretrained")
def segment(
    audio: Path, model: Path, output: Path, names: Path | None, also: tuple[str, ...], common: options.Common
) -> None:
    """Cut audio that has no transcript into words and pauses, with a model from -c segmenter or -c discovery.

    \b
    Example:
      segtrain segment hours --model segmenter -o cut
      segtrain segment hours --model discovered --names names.csv -o named
    """
    from segtrain.commands.segment import segment_audio

    with working() as (group, progress):
        counts = segment_audio(
            audio, model, output, common.choices, group, progress, names, also, common.device, common.strict
        )
    if counts:
        _end_with_alignment(counts, output, also, common)


@click.command()
@click.argument("corpus", type=options.PATH)
@click.option(
    "--model",
    type=options.PATH,
    required=True,
    metavar="MODEL",
    help="A Whisper model's name on Hugging Face or its folder, or the folder that train -c recognizer wrote.",
)
@options.output(metavar="OUT", help="The folder for transcripts.txt and the timed words.")
@options.also
@click.option("--language", metavar="CODE", help="For Whisper, such as de or en-US. It is detected by default.")
@options.common("beam", "arpa", *options.CORPUS, "pretrained")
def transcribe(
    corpus: Path, model: Path, output: Path, also: tuple[str, ...], language: str | None, common: options.Common
) -> None:
    """Draft what is said, with Whisper or a recogniser of your own: as text, and as timed words in utterances.

    \b
    Example:
      segtrain transcribe interviews --model openai/whisper-large-v3-turbo -o draft
      segtrain transcribe new-audio --model recognizer -o transcribed
    """
    from segtrain.commands.transcribe import transcribe

    with working() as (group, progress):
        counts = transcribe(
            corpus, model, output, common.choices, group, progress, common.device, common.strict, also, language
        )
    if counts is None:
        return
    say(f"Transcripts: {counts.transcribed} in {output / 'transcripts.txt'}, which keeps the model's own text")
    if counts.timed:
        show_alignment(counts.timed, output, also)
        if counts.invented_words:
            invented = counted(counts.invented_words, "word")
            say(f"  left out: {invented} of Whisper's that the aligner does not hear; see {output / 'mismatches.csv'}")
        say(f"Next, as a draft's lines are doubtful until you check them: {command_line('review', output)}")
    if counts.skipped:
        say(f"Skipped: {counts.skipped}, listed in {output / 'skipped.csv'}")
    if counts.has_references:
        say(f"Next, to score it against the corpus's transcripts: {command_line('evaluate', corpus, output)}")
    common.enforce_strict(counts.skipped, output / "skipped.csv")


@click.command()
@click.argument("dataset", type=options.PATH)
@options.model
@options.output(metavar="FILE.npz", help="The file for the vectors.")
@options.device
def embed(dataset: Path, model: Path, output: Path, device: str | None) -> None:
    """Write a vector for every word segment, with a model from train -c words.

    \b
    Example:
      segtrain embed dataset --model words -o words.npz
    """
    from segtrain.commands.embed import embed

    count, size = embed(dataset, model, output, Messages(), device)
    say(f"Embeddings: {count:,} words of {size} numbers in {output}, with words, utterances, speakers, starts and ends")
    say(f"Next, in Python: numpy.load({str(output)!r})['embeddings']; the dot product of two rows is their cosine")


def _end_with_alignment(counts: AlignmentCounts, output: Path, also: tuple[str, ...], common: options.Common) -> None:
    show_alignment(counts, output, also)
    say(f"Next, to hear and correct them: {command_line('review', output)}")
    common.enforce_strict(counts.skipped, output / "utterances.csv")


def show_alignment(counts: AlignmentCounts, path: Path, also: Sequence[str]) -> None:
    from segtrain.alignments.writers import ON_REQUEST

    statuses = f"{counts.ok} ok, {counts.doubtful} doubtful, {counts.skipped} skipped"
    if counts.emptied:
        statuses += f", {counts.emptied} emptied by you"
    say(f"Word times: {counted(counts.words, 'word')} in {path / 'words.ctm'} and {path / 'textgrids'}")
    say(f"  utterances: {statuses}; each is listed, with the reason, in {path / 'utterances.csv'}")
    if counts.unsaid_words or counts.untranscribed_stretches:
        found = [counted(counts.unsaid_words, "unsaid word")] if counts.unsaid_words else []
        found += [f"sound without text: {sound_without_text(counts)}"] if counts.untranscribed_stretches else []
        say(f"  {'; '.join(found)}; each is listed in {path / 'mismatches.csv'}")
    for name in also:
        say(f"  also {path / ON_REQUEST[name].output}")
