"""Random sequences of commands, edits and interruptions lose no edit and no finished result."""

import os
import shutil
import signal
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st
from segtrain_cli.main import segtrain
from segtrain_cli.terminal import Stopped

from segtrain import load_model
from segtrain.storage.alignments.reader import StoredAlignment
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.folder import output_folder
from tests.helpers import NAMES, contents, ctm, edit_tier, run, text_of, tiers_of, write, write_wave

TINY = ["--set=train.epochs=2", "--set=aligner.flat_start_rounds=1", "--set=model.width=8", "--device=cpu"]
OWN = "results/run/aligned"
OUTPUTS = ("results/dataset", "results/run", OWN, "out")
COMMANDS = {
    "run": ["run", "corpus", "-o", "results"],
    "run anew": ["run", "corpus", "-o", "results", "--overwrite", *TINY],
    "correct": ["train", "results/dataset", "-o", "results/run", "--overwrite", "--corrected", OWN, *TINY],
    "adapt": ["train", "results/dataset", "-o", "results/run", "--overwrite", "--init", "results/run", *TINY],
    "resume": ["train", "results/dataset", "-o", "results/run", "--resume"],
    "cut": ["prep", "corpus", "-o", "results/dataset", "--times", OWN],
    "align": ["align", "corpus", "--model", "results", "-o", "out", "--also=csv"],
    "align strictly": ["align", "corpus", "--model", "results", "-o", "out", "--strict"],
    "align more": ["align", "more.wav", "--model", "results", "-o", "out"],
    "align more into the run": ["align", "more.wav", "--model", "results", "-o", OWN],
    "report": ["report", "out"],
}
CHANGES = ("edit own", "edit out", "edit own", "edit out", "add", "retype", "spoil")
STOPPED = 128 + signal.SIGTERM
EXAMPLES = int(os.environ.get("SEGTRAIN_SEQUENCES", 8))


@contextmanager
def interrupted_at(count, kills):
    """At that renaming or removal of a file. After a kill, nothing is cleared up either."""
    calls = 0

    def guarded(operation):
        def count_and_operate(*arguments, **options):
            nonlocal calls
            calls += 1
            is_lock = str(arguments[0]).endswith(".lock")
            if not is_lock and (calls == count or (kills and calls > count)):
                raise Stopped(signal.SIGTERM)
            return operation(*arguments, **options)

        return count_and_operate

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink") if count else ():
            patch.setattr(os, name, guarded(getattr(os, name)))
        yield


class World:
    """The user's files, and what the user may count on."""

    def __init__(self, root):
        self.root = root
        self.edits = {}
        self.aligned = {OWN: {"0", "1"}, "out": {"0", "1"}}
        self.outcomes = Counter()

    def change(self, kind, number):
        name = str(number % 2)
        if kind == "add":
            add_recording(self.root / "corpus/2.wav", 2)
        elif kind == "retype":
            write(self.root / f"corpus/{name}.lab", text_of(NAMES[number % 2]) + " well" * (number % 3))
        elif kind == "spoil":
            write(self.root / "corpus/junk.wav", b"junk"), write(self.root / "corpus/junk.lab", "hi")
        else:
            self._edit(OWN if kind == "edit own" else "out", name)

    def _edit(self, folder, name):
        path = self.root / folder / f"textgrids/{name}.TextGrid"
        edit_tier(path, "words", lambda spans: [replace(spans[0], end=spans[0].end - 0.0001), *spans[1:]])
        self.edits[folder, name] = tiers_of(path)["words"][0].end

    def command(self, name, number, interruption):
        arguments = COMMANDS[name] + [f"--set=train.seed={number}"] * ("--overwrite" in COMMANDS[name])
        with self._settled() as copy:
            before = relative_contents(copy)
        with interrupted_at(number if interruption else 0, kills=interruption == "kill"):
            result = CliRunner().invoke(segtrain, arguments, catch_exceptions=False)
        assert result.exit_code in (0, 1, STOPPED), result.output
        self.outcomes[result.exit_code] += 1
        if result.exit_code == 1:
            with self._settled() as copy:
                assert relative_contents(copy) == before, result.output
        if result.exit_code == 0 and name.startswith("align more"):
            self.aligned[arguments[-1]].add("more")
        if result.exit_code == 0 and name in ("run", "run anew", "cut"):
            self._check_segments()

    @contextmanager
    def _settled(self):
        """A copy as the next command would find it, so that looking mends nothing in the real folders."""
        copy = shutil.copytree(self.root, self.root.with_name("copy"))
        for folder in OUTPUTS:
            with output_folder(copy / folder):
                pass
        yield copy
        shutil.rmtree(copy)

    def _check_segments(self):
        first_ends = {}
        for utterance, word in StoredDataset(self.root / "results/dataset").timed_words():
            first_ends.setdefault(utterance.id, word.end)
        for (folder, name), time in self.edits.items():
            assert folder != OWN or first_ends[name] == pytest.approx(time, abs=1e-6)

    def check(self):
        with self._settled() as copy:
            assert load_model(copy / "results", "cpu").task == "aligner"
            dataset = StoredDataset(copy / "results/dataset")
            dataset.verify()
            assert len(dataset.segments)
            for folder, names in self.aligned.items():
                self._check_alignment(copy, folder, names)

    def _check_alignment(self, copy, folder, names):
        records = {record.id: record for record in StoredAlignment(copy / folder).utterances()}
        listed = ctm(copy / folder)
        assert names <= records.keys() == listed.keys()
        for name, record in records.items():
            first_word = tiers_of(copy / folder / f"textgrids/{name}.TextGrid")["words"][0]
            expected = self.edits.get((folder, name), listed[name][0].end)
            assert [record.words[0].end, first_word.end] == pytest.approx([expected, expected], abs=1e-6)


def relative_contents(folder):
    return {path.relative_to(folder): data for path, data in contents(folder).items() if "partial" not in path.name}


def add_recording(path, number):
    write_wave(path, NAMES[number]), write(path.with_suffix(".lab"), text_of(NAMES[number]))


def random_command(random):
    """Its name, a number for its seed and for when it is interrupted, and how."""
    name = random.choice([*COMMANDS, "run anew", "run anew"])
    return name, random.randint(1, random.choice([12, 45])), random.choice([None, None, "stop", "kill", "kill"])


def test_no_sequence_loses_an_edit_or_a_finished_result(tmp_path, monkeypatch):
    root = tmp_path / "world"
    for number, name in enumerate(("corpus/0", "corpus/1", "more")):
        add_recording(root / f"{name}.wav", 2 * number)
    monkeypatch.chdir(root)
    run(*COMMANDS["run"], *TINY)
    run(*COMMANDS["align"])
    start = shutil.copytree(root, tmp_path / "start")
    outcomes = Counter()

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.randoms(use_true_random=True))  # Seeded too, but even: hypothesis's own first draws are much alike.
    def drive(random):
        shutil.rmtree(root)
        shutil.copytree(start, root)
        os.chdir(root)
        world = World(root)
        for _ in range(5):
            change = random.choice(CHANGES), random.randrange(6)
            note(change)
            world.change(*change)
            for command in (random_command(random), random_command(random)):
                note(command)
                world.command(*command)
                world.check()
        # Whatever has happened, the user can go on.
        run(*COMMANDS["run anew"])
        world.check()
        outcomes.update(world.outcomes)

    drive()
    assert outcomes.keys() == {0, 1, STOPPED}
