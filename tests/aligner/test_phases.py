"""The phases before the main training, which long recordings and a new wide network need."""

import shutil
from collections import Counter

import pytest

from segtrain.aligner.long_recordings import placement
from segtrain.training import runs
from segtrain.training.loop import Trainer
from tests.helpers import (
    CORPUS,
    NAMES,
    QUICK,
    VERBATIM,
    joined,
    refusal,
    run,
    snapshot,
    text_of,
    write,
    write_corpus,
    write_wave,
)

TEACHER = "Training a teacher"
MAIN = "Training"
OPTIONS = [
    *QUICK,
    "--set=model.dilations=[1]",
    "--set=aligner.learn_spelling=false",
    "--set=train.checkpoint_seconds=0",
]
UNSCREENED = [*OPTIONS, VERBATIM]  # Looking for mismatches is no phase, and would take half of each attempt's time.


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """A few utterances and a long recording."""
    folder = tmp_path_factory.mktemp("phases")
    write_corpus(folder / "corpus", NAMES[:6])
    samples, _, _ = joined(NAMES[:25])
    write_wave(folder / "corpus/story.wav", samples)
    write(folder / "corpus/story.txt", " ".join(map(text_of, NAMES[:25])))
    run("prep", folder / "corpus", "-o", folder / "dataset")
    return folder / "dataset"


class Watch:
    """Counts the work of each phase, and can interrupt a training at one of its steps."""

    def __init__(self, patch):
        self.work = Counter()
        self.devices = {}
        self.interruption = None
        self._label = None
        self._before(patch, Trainer, "run", self._start)
        self._before(patch, Trainer, "_learn", self._step)
        self._before(patch, placement, "places_to_learn_from", lambda *_: self.work.update(["chunks"]))

    def _before(self, patch, owner, name, observe):
        original = getattr(owner, name)

        def observed(*arguments):
            observe(*arguments)
            return original(*arguments)

        patch.setattr(owner, name, observed)

    def _start(self, trainer, _save, label):
        self._label = label
        self.devices[label] = str(trainer._device)

    def _step(self, trainer, _batch):
        if (self._label, trainer._step) == self.interruption:
            self.interruption = None
            raise MemoryError
        self.work[self._label] += 1

    def interrupt(self, label, *arguments):
        """Returns what the command wrote to standard error."""
        self.interruption = label, 3
        screen = run(*arguments, status=1).stderr
        assert "out of memory" in screen
        return screen


@pytest.fixture
def watch(monkeypatch):
    return Watch(monkeypatch)


def phase_lines(result):
    return [line for line in result.stderr.splitlines() if line.startswith("Phase")]


def test_a_resumed_run_repeats_no_phase_and_ends_as_an_unbroken_one_does(dataset, watch, tmp_path):
    unbroken = run("train", dataset, "-o", tmp_path / "whole", *OPTIONS)
    assert phase_lines(unbroken) == ["Phase pieces", "Phase teacher"]
    assert "earlier phases: pieces, teacher" in unbroken.stdout
    unbroken_work = watch.work.copy()
    assert set(unbroken_work) == {"chunks", TEACHER, MAIN}
    watch.work.clear()

    command = "train", dataset, "-o", tmp_path / "broken"
    watch.interrupt(TEACHER, *command, *OPTIONS)
    assert "has not finished" in refusal("align", CORPUS, "--model", tmp_path / "broken", "-o", tmp_path / "out")
    watch.interrupt(MAIN, *command, "--resume")
    assert phase_lines(run(*command, "--resume")) == [f"{line}: resumed" for line in phase_lines(unbroken)]
    assert watch.work == unbroken_work
    assert (tmp_path / "broken" / runs.MODEL).read_bytes() == (tmp_path / "whole" / runs.MODEL).read_bytes()
    assert not runs.phase_files(tmp_path / "broken")


def test_the_teacher_trains_on_the_chosen_device(dataset, watch, tmp_path):
    watch.interrupt(TEACHER, "train", dataset, "-o", tmp_path, *UNSCREENED, "--device=cpu:0")
    assert watch.devices == {TEACHER: "cpu:0"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (["--resume", "--set=train.seed=1"], "train.seed is 1, not 0"),
        (["--overwrite"], "without --resume"),
        ([], "without --resume"),
    ],
)
def test_phases_that_are_done_again_say_why(change, reason, dataset, watch, tmp_path):
    command = "train", dataset, "-o", tmp_path, *UNSCREENED
    watch.interrupt(TEACHER, *command)
    assert reason in watch.interrupt(TEACHER, *command, *change)
    assert watch.work == {"chunks": 2, TEACHER: 6}


def test_a_finished_run_stays_whole_until_the_main_training_replaces_it(dataset, aligner, watch, tmp_path):
    folder = shutil.copytree(aligner, tmp_path / "run")
    before = snapshot(folder)
    watch.interrupt(TEACHER, "train", dataset, "-o", folder, *UNSCREENED, "--overwrite")
    after = snapshot(folder)
    changed = {path.name for path in before if after[path] != before[path]}
    assert changed <= {".segtrain", ".segtrain.lock"}


def test_a_damaged_phase_is_named_and_can_be_done_again(dataset, watch, tmp_path):
    command = "train", dataset, "-o", tmp_path, *UNSCREENED, "--resume"
    watch.interrupt(TEACHER, *command)
    path = tmp_path / "phase-teacher.safetensors"
    path.write_bytes(path.read_bytes()[:-10])
    assert f"{path}: it is damaged or incomplete; delete it" in refusal(*command)
    path.unlink()
    watch.interrupt(TEACHER, *command)
    assert watch.work == {"chunks": 1, TEACHER: 6}


def test_an_edited_lexicon_has_a_resumed_phase_done_again(dataset, watch, tmp_path):
    lexicon = write(tmp_path / "lexicon.txt", "the DH AH\n")
    command = "train", dataset, "-o", tmp_path / "run", *UNSCREENED, "--lexicon", lexicon, "--resume"
    watch.interrupt(TEACHER, *command)
    write(lexicon, "the DH IY AH\n")
    assert "done again, because there is a change in the lexicon" in watch.interrupt(TEACHER, *command)
