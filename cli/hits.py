"""What review and export do with a search's folder."""

from pathlib import Path

from segtrain.base.formatting import counted

from .browser import serve_until_stopped
from .terminal import command_line, say, stop_if_signalled, working


def review_hits(path: Path, port: int, no_browser: bool, corpus: Path | None) -> None:
    from segtrain.review.editor.hit_server import HitServer
    from segtrain.search.decisions import DECISIONS

    stop_if_signalled()
    server = HitServer(path, port, corpus)
    serve_until_stopped(server, path, no_browser)
    total = server.review.total()
    if total.confirmed or total.rejected:
        counts = f"{total.confirmed:,} confirmed, {total.rejected:,} rejected and {total.undecided:,} undecided"
        say(f"Hits: {counts}, in {path / DECISIONS}")
    if total.confirmed:
        moved = ["--corpus", corpus] if corpus else []
        export = command_line("export", path, "--to", "eaf", "--to", "dictionary", "-o", "OUT", *moved)
        say(f"Next, for ELAN and a talking dictionary: {export}")


def export_confirmed_hits(path: Path, kinds: tuple[str, ...], output: Path, corpus: Path | None) -> None:
    from segtrain.commands.export import place_of
    from segtrain.commands.export_hits import export_hits

    with working() as (_, progress):
        hit_count, recording_count = export_hits(path, kinds, output, corpus, progress)
    say(f"Exported: {counted(hit_count, 'confirmed hit')} in {counted(recording_count, 'recording')}")
    for kind in dict.fromkeys(kinds):
        say(f"  {place_of(kind, output)}")
