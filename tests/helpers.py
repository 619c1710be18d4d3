import csv
import functools
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from segtrain_cli.main import segtrain

from segtrain.annotation.line_formats import parse_ctm
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers

ROOT = Path(__file__).parent.parent
CORPUS, REFERENCE = ROOT / "data" / "corpus", ROOT / "data" / "reference.ctm"
NAMES = sorted(path.relative_to(CORPUS).with_suffix("").as_posix() for path in CORPUS.glob("*/*.ogg"))
FIRST = NAMES[0]
IN_TURN = sorted(NAMES, key=lambda name: name[-4:])[:100]  # The voices take turns, and no sentence recurs.
RATE = 16_000
COMMAND = [sys.executable, "-m", "segtrain_cli"]
# The built-in model has another width, so an aligner with these options is trained from scratch, on letters.
QUICK = ["--set=train.epochs=2", "--set=aligner.flat_start_rounds=3", "--set=model.width=16", "--device=cpu"]
VERBATIM = "--set=aligner.mismatches=false"  # For a text that is not what the audio says, and must still be timed.
LATIN = "abcdefghijklmnopqrstuvwxyz"
CYRILLIC = str.maketrans(LATIN, "абкдефгхийклмнопкрстуввхиз")

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


def run(*arguments, status=0):
    result = CliRunner().invoke(segtrain, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refusal(*arguments, status=1):
    """The one line that a failing command ends with."""
    screen = run(*arguments, status=status).stderr
    lines = [line for line in screen.splitlines() if not line.startswith(("Warning: ", "Phase "))]
    assert len(lines) == 1, lines
    assert lines[0].startswith("Error: ")
    return lines[0]


def recipe(page, heading):
    """The arguments of each segtrain command in the first `sh` block below a heading of the manual."""
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    lines = section.split("```sh\n")[1].split("```")[0].splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("segtrain ")]


@functools.cache
def _decoded(name):
    return soundfile.read(CORPUS / f"{name}.ogg", dtype="float32")[0]


def samples_of(name=FIRST):
    return _decoded(name).copy()


def text_of(name=FIRST):
    return (CORPUS / f"{name}.lab").read_text(encoding="utf-8").strip()


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def write_wave(path, source=FIRST, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples_of(source) if isinstance(source, str) else source, rate, **options)
    return path


def write_corpus(folder, names, respell=str):
    """The demo's utterances of those names. `respell` changes each transcript."""
    for name in names:
        write(folder / f"{name}.lab", respell(text_of(name)))
        shutil.copy(CORPUS / f"{name}.ogg", folder / f"{name}.ogg")
    return folder


def ctm(path):
    return parse_ctm((path / "words.ctm" if path.is_dir() else path).read_text(encoding="utf-8"), "")


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def tiers_of(path):
    return {tier.name: [span for span in tier.spans if span.label] for tier in read_tiers(path, "utf-8")}


def edges(words, shift=0):
    return np.array([(word.start, word.end) for word in words]) + shift


def mean_error_ms(folder):
    """Of an alignment of the demo's utterances, however their words are spelt."""
    truth = ctm(REFERENCE)
    return 1000 * np.abs(np.vstack([edges(words) - edges(truth[name]) for name, words in ctm(folder).items()])).mean()


def share_within_50_ms(words, truth):
    return (np.abs(edges(words) - truth) <= 0.05).mean()


def joined(names):
    """Utterances end to end: the samples, each one's extent, and the true edges of all words."""
    parts, truth = [samples_of(name) for name in names], ctm(REFERENCE)
    ends = np.cumsum(list(map(len, parts))) / RATE
    extents = list(zip([0.0, *ends.tolist()], ends.tolist()))
    times = np.vstack([edges(truth[name], start) for name, (start, _) in zip(names, extents)])
    return np.concatenate(parts), extents, times


def steady_sounds(seconds=6):
    """What holds no speech, by name."""
    noise = np.random.default_rng(0).normal(size=seconds * RATE + 77)
    time = np.arange(len(noise)) / RATE
    rumble = np.convolve(noise, np.ones(40), "same")
    hum = np.sin(2 * np.pi * 50 * time) + 0.01 * noise
    return {"hiss": 0.1 * noise, "room": 1e-4 * noise, "rumble": 0.02 * rumble, "hum": 0.2 * hum}


def contents(folder):
    """Every file and folder below it, but for the locks, which hold nothing."""
    paths = (path for path in folder.rglob("*") if path.name != ".segtrain.lock")
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def edit_tier(path, name, change):
    """As a user does in Praat. `change` takes the labelled intervals, and returns the new ones."""
    tiers = read_tiers(path, "utf-8")
    seconds = tiers[-1].spans[-1].end
    for tier in tiers:
        if tier.name == name:
            tier.spans[:] = change([span for span in tier.spans if span.label])
    write(path, format_textgrid(tiers, seconds), "utf-16")


def move_end(path, word=1, seconds=-0.04, tier="words"):
    """Moves the edge after that word, and returns its new time."""

    def moved(spans):
        time = round(spans[word].end + seconds, 3)
        spans[word : word + 2] = replace(spans[word], end=time), replace(spans[word + 1], start=time)
        return spans

    edit_tier(path, tier, moved)
    return tiers_of(path)[tier][word].end


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}
