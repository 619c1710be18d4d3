"""The command that writes an alignment for other programs: export."""

from pathlib import Path

import click

from segtrain.base.formatting import counted

from . import options
from .hits import export_confirmed_hits
from .terminal import say, working


@click.command()
@click.argument("alignment", type=options.PATH)
@click.option("--to", "kinds", type=options.WriterName(), multiple=True, required=True, help="The kind. Repeatable.")
@options.output(metavar="OUT", help="The folder for the files.")
@options.moved_corpus
def export(alignment: Path, kinds: tuple[str, ...], output: Path, corpus: Path | None) -> None:
    """Write an alignment, with your edits, for ELAN, a video player, R or a talking dictionary.

    \b
      eaf         your own ELAN file with word tiers added, or else a new one
      srt, vtt    subtitles
      csv, json   a table of the words
      units       a table of the letters or phones
      clips       a WAV file for each word that is said
      dictionary  the best clips of each word, and a page to browse them

    \b
    Example:
      segtrain export results --to eaf -o for-elan
      segtrain export aligned --to units --to dictionary -o exported
    """
    from segtrain.commands.export import export, place_of
    from segtrain.search.hits import is_search

    if is_search(alignment):
        export_confirmed_hits(alignment, kinds, output, corpus)
        return
    with working() as (_, progress):
        counts = export(alignment, kinds, output, corpus, progress)
    say(f"Exported: {counted(counts.words, 'word')} in {counted(counts.ok + counts.doubtful, 'utterance')}")
    for kind in dict.fromkeys(kinds):
        say(f"  {place_of(kind, output)}")
    if counts.skipped:
        say(f"  without {counted(counts.skipped, 'input')} that got no times; see the alignment's utterances.csv")
    if counts.emptied:
        say(f"  without {counted(counts.emptied, 'utterance')} that you have emptied")
    if counts.unsaid_words:
        say(f"  subtitles, clips and the dictionary leave out {counted(counts.unsaid_words, 'unsaid word')}")
    if counts.doubtful:
        say(f"  {counts.doubtful:,} of the utterances are doubtful; segtrain review shows those first")
