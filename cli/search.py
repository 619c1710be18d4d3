import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from segtrain.base.formatting import counted, duration, first_few
from segtrain.base.limits import HITS_PER_QUERY

from . import options, summaries
from .summaries import command_line
from .terminal import say, working

if TYPE_CHECKING:
    from segtrain.commands.search import Found

_SHOWN = 5


@click.command("search")
@click.argument("audio", type=options.PATH)
@click.option("--model", type=options.PATH, metavar="RUN", help="An aligner's run. Examples also do without one.")
@options.output("OUT", "The folder for hits.csv, TextGrids, a page, and the audio's frames.")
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
@options.settings(*options.CORPUS, "pretrained", "lexicon")
@options.device
@options.strict
def command(
    audio: Path,
    model: Path | None,
    output: Path,
    words: tuple[str, ...],
    word_file: Path | None,
    examples: tuple[Path, ...],
    top: int,
    choices: "options.Choices",
    device: str | None,
    strict: bool,
) -> None:
    """Find words in audio that has no transcript, by their spelling or by a spoken example.

    AUDIO is a recording, a folder of them or a dataset. Its frames stay in OUT/frames, so the next search is quick.

    \b
    Example:
      segtrain search hours --model run --word water --word fire -o found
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
    if is_by_spelling and model is None:
        raise click.UsageError("a search by spelling needs an aligner; give its run with --model")

    from segtrain.commands.search import Request, search

    with working() as (group, progress):
        request = Request(words, word_file, examples, top)
        found = search(audio, model, output, request, choices, group, progress, device, strict)
    if found is None:
        return
    _show(found, output)
    say(f"Next, to hear them, open {output / 'report.html'}")
    if found.frames != audio:
        again = command_line("search", found.frames, "-o", "OTHER")
        say(f"  A search into the same folder reuses the frames, and so does: {again} ...")
    summaries.enforce(strict, len(found.skipped), output / "skipped.csv")


def _show(found: "Found", output: Path) -> None:
    best = {hit.query: hit for hit in reversed(found.hits)}
    counts = f"{counted(len(found.hits), 'hit')} for {len(best):,} of {len(found.queries):,} queries"
    say(f"Searched {duration(found.seconds)}: {counts}, in {output / 'hits.csv'}")
    for hit in sorted(best.values(), key=lambda hit: -hit.score)[:_SHOWN]:
        say(f"  {hit.query}: best score {hit.score:.2f}, in {hit.recording} at {hit.start:.2f} s")
    if missing := [query for query in found.queries if query not in best]:
        say(f"Not found, as no speech there is like them: {first_few(missing)}")
    if found.skipped:
        say(f"Skipped: {len(found.skipped)}, listed in {output / 'skipped.csv'}")
