"""The command that writes an alignment for other programs: export."""

from pathlib import Path
from typing import Any

import click

from segtrain.base import limits
from segtrain.base.formatting import counted, one_of

from . import options
from .hits import export_confirmed_hits
from .terminal import say, working


@click.command()
@click.argument("alignment", type=options.PATH)
@click.option("--to", "kinds", type=options.WriterName(), multiple=True, required=True, help="The kind. Repeatable.")
@options.output(metavar="OUT", help="The folder for the files.")
@options.moved_corpus
@click.option("--min-seconds", type=float, metavar="S", help="A training set's shortest clip (default 1).")
@click.option("--max-seconds", type=float, metavar="S", help="Its longest clip (default 20).")
@click.option(
    "--sample-rate",
    type=click.IntRange(*limits.SAMPLE_RATES),
    metavar="HZ",
    help="Its rate (default: the audio's own).",
)
@click.option("--drafts", is_flag=True, default=None, help="Let it take a draft's lines that nobody has checked.")
def export(alignment: Path, kinds: tuple[str, ...], output: Path, corpus: Path | None, **clip_choices: Any) -> None:
    """Write an alignment, with your edits, for ELAN, a video player, R, a dictionary or a training set.

    \b
      eaf         your own ELAN file with word tiers added, or else a new one
      srt, vtt    subtitles
      csv, json   a table of the words
      units       a table of the letters or phones
      clips       a WAV file for each word that is said
      dictionary  the best clips of each word, and a page to browse them
      audiofolder, nemo, ljspeech
                  a training set: a WAV file for each good sentence, and its text

    From a search's folder, it writes the confirmed hits, as eaf, dictionary, clips, csv or json.

    \b
    Example:
      segtrain export results --to eaf -o for-elan
      segtrain export aligned --to units --to dictionary -o exported
      segtrain export aligned --to ljspeech --sample-rate 22050 -o sets
    """
    from segtrain.alignments.training_sets.records import ClipOptions
    from segtrain.commands.export import TRAINING_SETS, export, place_of
    from segtrain.search.hits import is_search

    chosen = {name: value for name, value in clip_choices.items() if value is not None}
    if chosen and set(kinds).isdisjoint(TRAINING_SETS):
        option = next(iter(chosen)).replace("_", "-")
        raise click.UsageError(f"--{option} is for a training set; add --to {one_of(TRAINING_SETS)}")
    clip_options = ClipOptions(**chosen)
    if is_search(alignment):
        export_confirmed_hits(alignment, kinds, output, corpus)
        return
    with working() as (_, progress):
        counts = export(alignment, kinds, output, corpus, progress, clip_options)
    has_only_sets = set(kinds).issubset(TRAINING_SETS)  # They have told what they hold.
    words = f"{counted(counts.words, 'word')} in {counted(counts.ok + counts.doubtful, 'utterance')}"
    say(f"Exported: {'the training set' if has_only_sets else words}")
    for kind in dict.fromkeys(kinds):
        say(f"  {place_of(kind, output)}")
    if counts.skipped:
        say(f"  without {counted(counts.skipped, 'input')} that got no times; see the alignment's utterances.csv")
    if counts.emptied:
        say(f"  without {counted(counts.emptied, 'utterance')} that you have emptied")
    if counts.unsaid_words and not has_only_sets:
        say(f"  subtitles, clips and the dictionary leave out {counted(counts.unsaid_words, 'unsaid word')}")
    if counts.doubtful:
        say(f"  {counts.doubtful:,} of the utterances are doubtful; segtrain review shows those first")
