"""Suggested commands must work when they are pasted into the user's shell."""

import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest
from segtrain_cli.terminal import command_line

from segtrain.base import shell
from tests.helpers import refusal, run

NAMES = ["my corpus", "R&D", "it's", "$HOME", "a;b", "*", "sesión 1", 'say "so"', ""]


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_a_posix_shell_gets_each_word_as_it_is():
    printed = subprocess.check_output(shell.shell_command("printf", r"%s\n", *NAMES), shell=True, encoding="utf-8")
    assert printed.splitlines() == NAMES
    assert shlex.split(command_line("review", "my corpus")) == ["segtrain", "review", "my corpus"]


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("results", "results"),
        ("sesión", "sesión"),
        ("--set=train.epochs=2", "--set=train.epochs=2"),
        (r"results\run", r'"results\run"'),
        (r"C:\Users\Ana Reed\corpus", r'"C:\Users\Ana Reed\corpus"'),
        ("D:\\", '"D:\\\\"'),
        ("R&D", '"R&D"'),
        ("it's", '"it\'s"'),
        ("a,b;(c)", '"a,b;(c)"'),
        ('say "so"', '"say ""so"""'),
        ("", '""'),
        (r"\\server\c$\corpus", r'"\\server\c$\corpus"'),
        ("Ana's $(fees)", "'Ana''s $(fees)'"),
    ],
)
def test_windows_gets_quotes_that_its_shells_remove(word, written, windows):
    assert command_line("review", word) == f"segtrain review {written}"


def test_remedies_and_next_steps_are_quoted_alike(corpus, tmp_path, windows):
    dataset = tmp_path / "my dataset"
    assert f'segtrain train "{dataset}"' in run("prep", corpus, "-o", dataset).stdout
    assert f'-o "{dataset}" --times' in refusal("train", dataset, "-c", "words", "-o", tmp_path / "run")
