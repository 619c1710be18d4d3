"""What differs between machines: little memory, a full disk, an early Ctrl-C, and Windows' rules for mapped files."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from segtrain import load_dataset
from segtrain.corpus import dataset as stored_dataset
from tests.helpers import COMMAND, CORPUS, NAMES, QUICK, REFERENCE, contents, joined, run, text_of, write, write_wave

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")

# Private memory that can be written counts towards this limit, as it does towards what the system will commit.
OPEN_WITH_LITTLE_MEMORY = """
import re, resource, sys
from segtrain import load_dataset
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 6 * 2**20, -1))
dataset = load_dataset(sys.argv[1])
print(dataset.segments.nbytes > 12 * 2**20, dataset.words[-1]["segment"].shape)
"""
SIGNAL_DURING_IMPORT = """
import runpy, signal, sys

class Trap:
    def find_spec(self, name, *_):
        if name == MODULE:
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell turns it off for a job in the background.
MODULE = sys.argv.pop(1)
sys.meta_path.insert(0, Trap())
runpy.run_module("segtrain_cli", run_name="__main__")
"""


@linux
def test_segments_larger_than_memory_open(corpus, tmp_path):
    run("prep", corpus, "-o", tmp_path / "out", "--times", REFERENCE, "--set=segments.resample_to=2000")
    output = subprocess.check_output([sys.executable, "-c", OPEN_WITH_LITTLE_MEMORY, tmp_path / "out"], text=True)
    assert output == "True (2000, 39)\n"


def test_the_words_of_a_long_recording_do_not_each_decode_it(tmp_path, monkeypatch):
    samples, _, times = joined(NAMES[:20])
    tokens = " ".join(map(text_of, NAMES[:20])).split()
    lines = "".join(f"story 1 {start:.3f} {end - start:.3f} {token}\n" for token, (start, end) in zip(tokens, times))
    write_wave(tmp_path / "corpus/story.wav", samples), write(tmp_path / "corpus/story.ctm", lines)
    run("prep", tmp_path / "corpus", "-o", tmp_path / "out")
    decoded = []
    decode = stored_dataset.decode_record
    monkeypatch.setattr(stored_dataset, "decode_record", lambda line: decoded.append(line) or decode(line))
    assert [word["word"] for word in load_dataset(tmp_path / "out").words] == tokens
    assert len(decoded) == 1


@linux
def test_a_failed_write_in_align_is_one_line_and_changes_nothing(letter_aligner, tmp_path):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = "align", CORPUS / "awb", "--model", letter_aligner, "-o", tmp_path / "out", "--device=cpu"
    run(*command)
    before = contents(tmp_path)
    result = subprocess.run([*COMMAND, *command], preexec_fn=small_disk, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert "cannot write it (File too large)" in line
    assert (result.returncode, contents(tmp_path)) == (1, before)


@pytest.mark.parametrize("module", ["click", "segtrain_cli.training", "numpy.linalg", "torch.nn"])
def test_ctrl_c_in_start_up_is_one_line(module, dataset, tmp_path):
    arguments = "train", dataset, "-o", tmp_path / "run"
    result = subprocess.run([sys.executable, "-c", SIGNAL_DURING_IMPORT, module, *arguments], capture_output=True)
    assert result.stderr.startswith(b"Error: stopped") and len(result.stderr.splitlines()) == 1, result.stderr
    assert result.returncode == 128 + signal.SIGINT


@linux
def test_no_mapped_file_is_deleted_or_replaced(corpus, tmp_path, monkeypatch):
    """Windows refuses both."""
    touched = []

    def guarded(operation):
        def check_and_operate(*paths, **options):
            mapped = Path("/proc/self/maps").read_text()
            touched.extend((path, f"{Path(path).absolute()}\n" in mapped) for path in paths)
            return operation(*paths, **options)

        return check_and_operate

    for name in ("unlink", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    command = "run", corpus, "-o", tmp_path / "out", *QUICK
    run(*command)
    store_size = len(list((tmp_path / "out/dataset/store").iterdir()))
    run(*command, "--set=segments.max_frames=20")
    write_wave(corpus / f"{NAMES[0]}.wav", NAMES[7])
    run(*command, status=1)
    run(*command, "--overwrite")
    assert len(list((tmp_path / "out/dataset/store").iterdir())) == store_size
    in_use = load_dataset(tmp_path / "out/dataset")
    run("prep", corpus, "-o", tmp_path / "out/dataset")
    assert in_use.segments.any()
    assert any(".bin" in str(path) for path, _ in touched)
    assert [path for path, was_mapped in touched if was_mapped] == []
