"""What large alphabets and networks cost, and what happens where memory or a device sets a limit."""

import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from segtrain.acoustic import encoder, frozen, sizes
from segtrain.acoustic.model import Model
from segtrain.acoustic.model_file import save_model
from segtrain.aligner.graph import NO_CLASS
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import FlatStartParameters, ScoreParameters
from segtrain.aligner.training import tying
from segtrain.base import memory
from segtrain.base.settings import DecodeSettings, ModelSettings, Settings
from segtrain.base.storage.folder import output_folder
from segtrain.corpus.segments import ReconstitutionError, cut_segments
from segtrain.embeddings.model import WordsModel
from segtrain.recognizer.decoding import Decoder
from segtrain.recognizer.model import RecognizerModel
from segtrain.tasks.loading import open_model
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from segtrain.training import runs
from segtrain.training.loop import Trainer
from tests.aligner import use_parameters
from tests.helpers import CORPUS, NAMES, QUICK, VERBATIM, ctm, refusal, run, text_of, write

CHARACTERS = [chr(0x17000 + number) for number in range(3_000)]  # Tangut, which is not romanised.
FEW_CLASSES = 300
FRAMES = np.random.default_rng(0).normal(size=(30, 39)).astype(np.float32)
SMALL = Settings(model=ModelSettings(width=8))
GIGABYTE = 2**30


def new_model(model_class, units="ab", **fields):
    return model_class(SMALL, Pronouncer(SMALL.text), Alphabet(units), **fields)


def prep_with_distinct_letters(folder, first_letter=0):
    """Eight utterances, in which no letter occurs twice."""
    letters = iter(CHARACTERS[first_letter:])
    for number, name in enumerate(NAMES[:8]):
        text = "".join(next(letters) if letter.isalpha() else letter for letter in text_of(name))
        write(folder / "corpus" / f"{number}.lab", text)
        shutil.copy(CORPUS / f"{name}.ogg", folder / "corpus" / f"{number}.ogg")
    run("prep", folder / "corpus", "-o", folder / "dataset")
    return folder / "dataset"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    run("train", prep_with_distinct_letters(folder), "-o", folder / "run", *QUICK)
    return folder


def fail_to_allocate(*_):
    torch.empty(2**60, dtype=torch.uint8)


def test_a_large_alphabet_is_scored_on_few_classes_and_every_letter_gets_one(large, tmp_path, monkeypatch):
    widths = []
    forward_backward = tying.forward_backward

    def measured(class_scores, *arguments, **keywords):
        widths.append(class_scores.shape[1])
        return forward_backward(class_scores, *arguments, **keywords)

    monkeypatch.setattr(tying, "forward_backward", measured)
    use_parameters(
        monkeypatch, flat_start=FlatStartParameters(sample_seconds=5)
    )  # So that its sample lacks most letters.
    run("train", large / "dataset", "-o", tmp_path, *QUICK)
    assert max(widths) < FEW_CLASSES
    model = open_model(tmp_path)
    assert model.ties.size > 2 * FEW_CLASSES
    assert (model.ties != NO_CLASS).all()


def test_tied_states_resume_exactly(large, tmp_path, monkeypatch):
    learn = Trainer._learn
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "_learn", lambda self, batch: (fail_to_allocate if self._step == 5 else learn)(self, batch)
        )
        assert "out of memory" in refusal("train", large / "dataset", "-o", tmp_path, *QUICK)
    assert "Phase ties: resumed" in run("train", large / "dataset", "-o", tmp_path, "--resume").output
    assert (tmp_path / runs.MODEL).read_bytes() == (large / "run" / runs.MODEL).read_bytes()


def test_a_tied_model_aligns_from_its_file_as_it_did_in_training(large, tmp_path):
    run("align", large / "corpus", "--model", large / "run", "-o", tmp_path, "--device=cpu")
    assert ctm(tmp_path) == ctm(large / "run" / "aligned")


@pytest.mark.parametrize(("first_letter", "keeps_classes"), [(20, True), (1_000, False)])
def test_adapting_ties_the_new_letters(large, tmp_path, first_letter, keeps_classes):
    dataset = prep_with_distinct_letters(tmp_path, first_letter)
    run("train", dataset, "-o", tmp_path / "run", "--init", large / "run", *QUICK)
    initial, adapted = open_model(large / "run"), open_model(tmp_path / "run")
    known, new = np.split(adapted.ties, [len(initial.ties)])
    assert len(new) >= 20
    assert (new != NO_CLASS).all()
    assert np.array_equal(known, initial.ties) == keeps_classes
    assert adapted.class_count < FEW_CLASSES


def test_a_stored_model_with_a_class_for_every_state_keeps_them(large, tmp_path):
    with output_folder(tmp_path / "run") as folder:
        save_model(folder, new_model(AlignerModel, CHARACTERS[:400], states_per_unit=3))
    assert open_model(tmp_path / "run").class_count == 1_201
    run("align", large / "corpus", "--model", tmp_path / "run", "-o", tmp_path / "out", "--device=cpu")
    assert len(ctm(tmp_path / "out")) == 8


def test_the_beam_search_tries_few_of_many_equal_letters(monkeypatch):
    tried = []
    extended = Decoder._extended
    monkeypatch.setattr(Decoder, "_extended", lambda *given: tried.append(given) or extended(*given))
    model = new_model(RecognizerModel, CHARACTERS, ngram_counts={CHARACTERS[0]: 1})
    Decoder(model, DecodeSettings(beam=4)).transcribe(FRAMES[:3])
    assert 0 < len(tried) <= 3 * 4 * 4


@pytest.mark.parametrize(("blocks", "dilations"), [(0, []), (2, []), (0, [1, 2, 4])])
def test_the_size_of_the_weights_is_known_without_building_them(blocks, dilations):
    settings = ModelSettings(width=256, blocks=blocks, dilations=dilations)
    built = sum(weights.nbytes for weights in encoder.Network(settings, 39, 100, embeds=True).parameters())
    assert sizes.weight_bytes(settings, 39, 100, embeds=True) == pytest.approx(built, rel=0.01)


@pytest.mark.parametrize("shape", [["model.kernels=[63,63,63]"], ["task=recognizer", "model.blocks=32"]])
def test_a_network_that_cannot_fit_is_refused_before_it_is_built(large, tmp_path, monkeypatch, shape):
    monkeypatch.setattr(memory, "usable_bytes", lambda *_: 16 * GIGABYTE)
    monkeypatch.setattr(encoder.Network, "__init__", lambda *_: pytest.fail("it was built"))
    options = [f"--set={setting}" for setting in ("model.width=2048", *shape)]
    message = refusal("train", large / "dataset", "-o", tmp_path / "run", "--from-scratch", *options)
    assert "there is room for 16.0 GB; lower model.width" in message
    assert not (tmp_path / "run").exists()


def test_a_batch_that_cannot_fit_is_refused_and_the_earlier_run_stays(large, tmp_path, monkeypatch):
    shutil.copytree(large / "run", tmp_path / "run")
    monkeypatch.setattr(memory, "usable_bytes", lambda *_: 2**20)
    # So little memory has no room for the built-in model, which would look for mismatches.
    options = "--overwrite", "--from-scratch", *QUICK, "--set=model.width=8", VERBATIM
    assert "lower train.batch_size" in refusal("train", large / "dataset", "-o", tmp_path / "run", *options)
    assert (tmp_path / "run" / runs.MODEL).read_bytes() == (large / "run" / runs.MODEL).read_bytes()


@pytest.mark.skipif(sys.platform == "win32", reason="it has none of these limits")
@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [("0::/jobs/one", "jobs/memory.max"), ("4:memory:/hidden", "memory/memory.limit_in_bytes")],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, membership, limit_file):
    write(tmp_path / "cgroup", f"3:cpu:/\n{membership}\n")
    write(tmp_path / "jobs/one/memory.max", "max\n")
    write(tmp_path / limit_file, "1000\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.usable_bytes(processes=2) == 500
    monkeypatch.setattr("resource.getrlimit", lambda _: (300, 300))
    assert memory.usable_bytes(processes=2) == 300


@pytest.mark.parametrize("method", ["__init__", "logits"])
def test_a_failed_allocation_in_align_is_one_line(large, tmp_path, monkeypatch, method):
    monkeypatch.setattr(frozen.FrozenNetwork, method, lambda *_: np.empty(2**60, np.uint8))
    assert "out of memory" in refusal("align", large / "corpus", "--model", large / "run", "-o", tmp_path)


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    assert memory.is_out_of_memory(torch.OutOfMemoryError())
    assert not memory.is_out_of_memory(RuntimeError("shapes cannot be multiplied"))


@pytest.mark.parametrize(("device", "overlaps"), [("mps", False), ("cpu", True)])
@pytest.mark.parametrize("use", ["network", "prior", "words"])
def test_threads_take_turns_on_apples_gpu_only(monkeypatch, device, overlaps, use):
    model = new_model(WordsModel if use == "words" else AlignerModel)
    meeting = threading.Barrier(2)
    met = []

    def meet(*_):
        try:
            met.append(meeting.wait(timeout=30 if overlaps else 0.2))
        except threading.BrokenBarrierError:
            return

    class Prior(torch.Tensor):
        def numpy(self, force):
            meet()
            return np.ones(self.shape, np.float32)

    if use == "prior":
        model.network.prior = model.network.prior.as_subclass(Prior)
    else:
        model.network.register_forward_pre_hook(meet)
    tensor = torch.tensor
    monkeypatch.setattr(torch, "tensor", lambda values, device: tensor(values))
    monkeypatch.setattr(Model, "device", device)

    def work(_):
        return model.encode(FRAMES[None]) if use == "words" else model.scores(FRAMES, ScoreParameters())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
    assert bool(met) == overlaps


def test_checking_segments_against_no_real_frames_says_so():
    nowhere = np.zeros((1, len(FRAMES)), bool)
    segments = cut_segments(FRAMES[None], padding=nowhere, starts=nowhere, max_words=2, max_frames=4)
    with pytest.raises(ReconstitutionError, match="no real frame"):
        segments.check(FRAMES[None], padding=~nowhere)
