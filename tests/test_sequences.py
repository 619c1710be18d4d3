"""Random sequences of commands, edits, older copies and interruptions lose no edit or result, and invent none."""

import csv
import os
import shutil
import signal
import threading
import webbrowser
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from random import Random

import pytest
from click.testing import CliRunner
from segtrain_cli.main import segtrain
from segtrain_cli.terminal import Stopped

from segtrain import load_model
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.records import Span, Tier
from segtrain.base.storage.folder import output_folder
from segtrain.corpus.dataset import StoredDataset
from tests.helpers import NAMES, contents, ctm, edit_tier, run, text_of, tiers_of, write, write_wave
from tests.reviewing import Client, Connection

TINY = ["--set=train.epochs=2", "--set=aligner.flat_start_rounds=1", "--set=model.width=8", "--device=cpu"]
OWN = "results/run/aligned"
OUTPUTS = ("results/dataset", "results/run", OWN, "out", "exported")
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
    "export": ["export", "out", "--to=csv", "--to=eaf", "-o", "exported"],
    "export the run": ["export", "results", "--to=csv", "--to=clips", "-o", "exported"],
}
CHANGES = ("praat", "older copy", "older copy", "older copy with notes", "review", "review", "corpus")
IN_PRAAT, IN_REVIEW = 0, 2  # The words whose ends each of them moves.
INTERRUPTIONS = (None, None, "stop", "kill", "kill")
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
        """The ends of words, by folder, recording and the word's number."""
        self.aligned = {OWN: {"0", "1"}, "out": {"0", "1"}}
        self.outcomes = Counter()
        self.in_praat = {(folder, name): self._read_in_praat(folder, name) for folder in self.aligned for name in "01"}

    def _grid(self, folder, name):
        return self.root / folder / f"textgrids/{name}.TextGrid"

    def _recording(self, folder, name):
        with self._settled() as copy:
            return StoredAlignment(copy / folder).recording(name)

    def _read_in_praat(self, folder, name):
        """The file, and the model's times beneath it."""
        return self._grid(folder, name).read_bytes(), self._recording(folder, name).unedited[0].words

    def change(self, kind, folder, number, interruption):
        name = str(number % 2)
        if kind == "review":
            self._review(folder, name, number, interruption)
        elif kind != "corpus":
            self._save_in_praat(kind, folder, name)
        elif number % 3 == 0:
            add_recording(self.root / "corpus/2.wav", 2)
        elif number % 3 == 1:
            write(self.root / f"corpus/{name}.lab", text_of(NAMES[2 * int(name)]) + " well" * (number % 4))
        else:
            write(self.root / "corpus/junk.wav", b"junk"), write(self.root / "corpus/junk.lab", "hi")

    def _save_in_praat(self, kind, folder, name):
        """Praat has each file open from the start, and saves it as it has it unless the user reads it again."""
        path = self._grid(folder, name)
        recording = self._recording(folder, name)
        if kind == "praat" and not recording.is_ahead_of_its_file:
            with output_folder(self.root / folder):
                self.in_praat[folder, name] = self._read_in_praat(folder, name)
        content, of_model = self.in_praat[folder, name]
        write(path, content)
        if kind == "older copy with notes":
            tiers = read_tiers(path, "utf-8")
            write(path, format_textgrid([*tiers, Tier("notes", [Span("hm", 1, 2)])], tiers[0].spans[-1].end))
        else:
            edit_tier(path, "words", lambda spans: [replace(spans[0], end=spans[0].end - 0.0001), *spans[1:]])
            self.edits[folder, name, IN_PRAAT] = tiers_of(path)["words"][IN_PRAAT].end
        self.in_praat[folder, name] = path.read_bytes(), of_model

        older_copy = self._recording(folder, name).textgrid.older_copy
        self.outcomes["older copy"] += bool(older_copy)
        if older_copy and older_copy.overwritten:
            # Only an edge that was put among another model's times can be in the way of the review's.
            assert of_model != recording.unedited[0].words
            time = self.edits.pop((folder, name, IN_REVIEW))
            versions = StoredAlignment(self.root / folder).recording(name).file.history.tiers_at(older_copy.latest)
            assert time in [span.end for tier in versions for span in tier.spans]

    def _review(self, folder, name, number, interruption):
        """Moves an edge twice. What the page was told is saved must stay, and a change in flight may."""
        key = folder, name, IN_REVIEW
        sent = []

        def move_twice(post, item, before_second=lambda: None):
            for step in (lambda: None, before_second):
                words = item["words"]
                words[IN_REVIEW]["end"] = round(words[IN_REVIEW]["end"] - 0.0001, 6)
                sent.append(words[IN_REVIEW]["end"])
                step()
                item = post(item)
                self.edits[key] = item["words"][IN_REVIEW]["end"]
                assert self.edits[key] == sent[-1]

        if interruption == "stop":
            review_until_ctrl_c(folder, name, move_twice)
        else:
            client = Client(self.root / folder)
            with suppress(Stopped), interrupted_at(number if interruption else 0, kills=True):
                move_twice(lambda item: client.save(item).json, client.open(name))
                client.review.finish()
        self.outcomes["review", interruption] += 1
        if self._recording(folder, name).utterances[0].words[IN_REVIEW].end == sent[-1]:
            self.edits[key] = sent[-1]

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
        if result.exit_code == 0 and name.startswith("export"):
            with (self.root / "exported/words.csv").open(encoding="utf-8") as file:
                ends = [(row["recording"], float(row["end"])) for row in csv.DictReader(file)]
            self._check_ends("out" if name == "export" else OWN, ends)
            self.outcomes["export"] += 1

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
        words = StoredDataset(self.root / "results/dataset").timed_words()
        self._check_ends(OWN, [(utterance.id, word.end) for utterance, word in words])

    def _check_ends(self, folder, ends):
        """`ends` has every word's recording and end, in order."""
        for (edited_folder, name, number), time in self.edits.items():
            own = [end for recording, end in ends if recording == name]
            assert edited_folder != folder or own[number] == pytest.approx(time, abs=1e-6)

    def check(self):
        with self._settled() as copy:
            assert load_model(copy / "results", "cpu").task == "aligner"
            dataset = StoredDataset(copy / "results/dataset")
            dataset.verify()
            assert len(dataset.segments)
            for folder, names in self.aligned.items():
                self._check_alignment(copy, folder, names)

    def _check_alignment(self, copy, folder, names):
        recordings = {recording.name: recording for recording in StoredAlignment(copy / folder).recordings()}
        listed = ctm(copy / folder)
        assert names <= recordings.keys() == listed.keys()
        for name, recording in recordings.items():
            (record,) = recording.utterances
            edits = {key[2]: time for key, time in self.edits.items() if key[:2] == (folder, name)}
            assert recording.is_edited == bool(edits)
            expected = edits or {0: listed[name][0].end}
            saved = tiers_of(copy / folder / f"textgrids/{name}.TextGrid")["words"]
            for words in [record.words] if recording.is_ahead_of_its_file else [record.words, saved]:
                assert {number: words[number].end for number in expected} == pytest.approx(expected, abs=1e-6)


def review_until_ctrl_c(folder, name, move_twice):
    """The real command and server. The signal comes as the second change is sent."""
    has_ended = threading.Event()
    failures = []

    def press_ctrl_c():
        has_ended.set()
        signal.raise_signal(signal.SIGINT)

    def use_the_page(address):
        page = Connection(address)
        try:
            _, item = page.ask("utterance", id=name)
            move_twice(lambda changed: page.ask("utterance", changed, id=name)[1], item, press_ctrl_c)
        except Exception as error:
            if not (has_ended.is_set() and isinstance(error, OSError)):
                failures.append(error)
        finally:
            if not has_ended.is_set():
                press_ctrl_c()
            is_done.set()

    is_done = threading.Event()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(webbrowser, "open", use_the_page)
        run("review", folder)
    assert is_done.wait(30)
    assert failures == []


def relative_contents(folder):
    return {path.relative_to(folder): data for path, data in contents(folder).items() if "partial" not in path.name}


def add_recording(path, number):
    write_wave(path, NAMES[number]), write(path.with_suffix(".lab"), text_of(NAMES[number]))


def random_command(random):
    """Its name, a number for its seed and for when it is interrupted, and how."""
    name = random.choice([*COMMANDS, "run anew", "run anew"])
    return name, random.randint(1, random.choice([12, 45])), random.choice(INTERRUPTIONS)


def random_change(random):
    return random.choice(CHANGES), random.choice([OWN, "out"]), random.randint(1, 14), random.choice(INTERRUPTIONS)


def test_no_sequence_loses_an_edit_or_a_finished_result(tmp_path, monkeypatch):
    root = tmp_path / "world"
    for number, name in enumerate(("corpus/0", "corpus/1", "more")):
        add_recording(root / f"{name}.wav", 2 * number)
    monkeypatch.chdir(root)
    run(*COMMANDS["run"], *TINY)
    run(*COMMANDS["align"])
    start = shutil.copytree(root, tmp_path / "start")
    outcomes = Counter()

    def drive(random):
        shutil.rmtree(root)
        shutil.copytree(start, root)
        os.chdir(root)
        world = World(root)
        for _ in range(5):
            for change in (random_change(random), random_change(random)):
                print(change)
                world.change(*change)
                world.check()
            for command in (random_command(random), random_command(random)):
                print(command)
                world.command(*command)
                world.check()
        # Whatever has happened, the user can go on.
        run(*COMMANDS["run anew"])
        world.check()
        outcomes.update(world.outcomes)

    for seed in range(EXAMPLES):  # Not hypothesis's seeds, which change with its version.
        print("sequence", seed)
        drive(Random(seed))
    assert (+outcomes).keys() == {0, 1, STOPPED, "older copy", "export", *(("review", how) for how in INTERRUPTIONS)}
