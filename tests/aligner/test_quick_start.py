"""What keeps `align` quick: it imports no large library, and shares a corpus among processes."""

import shutil
import subprocess
import sys

import pytest

from segtrain.base.parallel import forks, sharing
from tests.helpers import CORPUS, FIRST, NAMES, ctm, run, text_of, write, write_wave

LISTS_ITS_IMPORTS = """
import sys
import segtrain
from segtrain_cli.main import segtrain as command

audio, text, output = sys.argv[1:]
segtrain.load_model().align(audio, text)
command(["align", audio, "--text", text, "-o", output], standalone_mode=False)
print("Imported:", *sorted({"numba", "scipy", "torch"} & sys.modules.keys()))
"""


def test_a_sentence_is_aligned_without_the_large_libraries(tmp_path):
    audio = write_wave(tmp_path / "one.wav", FIRST)
    run("align", audio, "--text", text_of(), "-o", tmp_path / "first")  # This may have to compile.
    command = [sys.executable, "-c", LISTS_ITS_IMPORTS, audio, text_of(), tmp_path / "second"]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "Imported:"
    assert ctm(tmp_path / "second") == ctm(tmp_path / "first")


@pytest.mark.skipif(not sharing.CAN_FORK, reason="this system uses threads")
def test_processes_give_the_files_and_warnings_of_threads_and_the_times_of_a_sentence_alone(tmp_path, monkeypatch):
    corpus = tmp_path / "corpus"
    for name in NAMES[:32]:
        write(corpus / f"{name}.lab", text_of(name))
        shutil.copy(CORPUS / f"{name}.ogg", corpus / f"{name}.ogg")
    cut_short = write_wave(corpus / "short.wav", FIRST)
    cut_short.write_bytes(cut_short.read_bytes()[:-2_000])
    write(corpus / "short.lab", text_of())
    unlearnt = "--set=aligner.learn_spelling=false"

    forked = []
    enter = forks.Forks.__enter__
    monkeypatch.setattr(forks.Forks, "__enter__", lambda self: forked.append(self) or enter(self))
    monkeypatch.setattr(sharing, "cores_for", lambda _: 2)
    by_processes = run("align", corpus, "-o", tmp_path / "processes", unlearnt)
    monkeypatch.setattr(sharing, "CAN_FORK", False)
    by_threads = run("align", corpus, "-o", tmp_path / "threads", unlearnt)
    assert len(forked) == 1
    assert "short.wav" in by_processes.stderr
    assert by_processes.stderr == by_threads.stderr
    for name in ("words.ctm", "utterances.csv", "mismatches.csv", f"textgrids/{FIRST}.TextGrid"):
        assert (tmp_path / "processes" / name).read_bytes() == (tmp_path / "threads" / name).read_bytes()

    run("align", corpus / f"{FIRST}.ogg", "-o", tmp_path / "alone", unlearnt)
    assert list(ctm(tmp_path / "alone").values()) == [ctm(tmp_path / "processes")[FIRST]]
