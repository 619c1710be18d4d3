"""The commands on a stand-in for a GPU, where a tensor on the wrong device fails as it would with CUDA."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import segtrain
from segtrain.aligner.parameters import TyingParameters
from segtrain.tasks.registry import TASKS
from segtrain.training.loop import Trainer
from tests.aligner import use_parameters
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    ctm,
    edges,
    joined,
    move_end,
    run,
    samples_of,
    text_of,
    write,
    write_wave,
)
from tests.stand_in_gpu import GPU, DeviceError, is_on_gpu, stand_in_gpu

BRIEF = [option for option in QUICK if not option.startswith("--device")]
LONGER = {"aligner": ["--set=train.epochs=12"], "segmenter": ["--set=train.epochs=20"]}  # Until they find words.
WORD = ctm(REFERENCE)[FIRST][1]

REFUSED = {
    "arithmetic": lambda gpu, cpu: gpu + cpu,
    "a list": lambda gpu, cpu: torch.cat([cpu, gpu]),
    "a view": lambda gpu, cpu: gpu[1:].T @ cpu[1:],
    "a module": lambda gpu, cpu: torch.nn.Linear(2, 2)(gpu),
    "a moved module": lambda gpu, cpu: torch.nn.Linear(2, 2).to(GPU)(cpu),
    "into a scalar": lambda gpu, cpu: cpu.sum().add_(gpu.sum()),
    "indices": lambda gpu, cpu: cpu[gpu.long()],
    "gather": lambda gpu, cpu: gpu.gather(0, cpu.long()),
    "assignment": lambda gpu, cpu: gpu.__setitem__(torch.tensor([0, 1]), cpu),
    "numpy": lambda gpu, cpu: gpu.exp().numpy(),
    "asarray": lambda gpu, cpu: np.asarray(gpu),
    "a thread": lambda gpu, cpu: ThreadPoolExecutor(1).submit(torch.add, gpu, cpu).result(),
}


@pytest.mark.parametrize("slip", REFUSED)
def test_the_stand_in_refuses_what_cuda_refuses(slip):
    with stand_in_gpu(), pytest.raises(DeviceError):
        REFUSED[slip](torch.ones(2, 2, device="cuda"), torch.ones(2, 2))


def test_the_stand_in_allows_what_cuda_allows():
    with stand_in_gpu():
        cpu = torch.ones(2, 2)
        gpu = cpu.to("cuda")
        results = gpu * cpu.sum(), gpu[torch.tensor([1])], gpu.new_zeros(2), torch.zeros_like(gpu).copy_(cpu)
        assert [result.device for result in results] == [GPU] * 4
        assert not is_on_gpu(cpu)
        assert gpu.cpu().numpy().tolist() == gpu.numpy(force=True).tolist() == gpu.tolist()


def on_gpu(*command, why_not_triton=None):
    """Without --device, as a user with a GPU runs it."""
    with stand_in_gpu(why_not_triton) as calls:
        result = run(*command)
    assert calls["conv2d"] or calls["scaled_dot_product_attention"], "no network ran on the device"
    result.kernel_calls = calls["kernel"]
    return result


@pytest.fixture(scope="module")
def six_utterances(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for name in NAMES[:3] + NAMES[-3:]:
        write_wave(folder / f"{name}.wav", name)
        write(folder / f"{name}.lab", text_of(name))
    return folder


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    samples = samples_of()[round(WORD.start * RATE) : round(WORD.end * RATE)]
    return write_wave(tmp_path_factory.mktemp("clip") / "word.wav", samples)


@pytest.fixture(scope="module", params=["mfcc", "whisper"])
def runs(request, six_utterances, tmp_path_factory):
    """A dataset, and a run of each preset that was trained on the stand-in."""
    root = tmp_path_factory.mktemp(request.param)
    prep = "prep", six_utterances, "-o", root / "dataset", "--times", REFERENCE
    if request.param == "mfcc":
        run(*prep)
    else:
        on_gpu(*prep, "--pretrained", request.getfixturevalue("encoders") / request.param)
    for preset in TASKS:
        result = on_gpu("train", root / "dataset", "-c", preset, "-o", root / preset, *BRIEF, *LONGER.get(preset, []))
        assert f"on {GPU}" in result.stdout
        assert bool(result.kernel_calls) == (preset in ("aligner", "recognizer", "words"))
    return root


def asking_for_gpu(runs, preset="aligner"):
    """An aligner without an encoder takes the GPU only if it is told to."""
    return ["--device=cuda"] if preset == "aligner" and runs.name.startswith("mfcc") else []


def test_an_aligner_without_an_encoder_stays_on_the_cpu(six_utterances, tmp_path):
    with stand_in_gpu() as calls:
        run("align", six_utterances / "awb", "-o", tmp_path)
    assert not calls


@pytest.mark.parametrize(("verb", "preset"), [("align", "aligner"), ("segment", "segmenter"), ("segment", "discovery")])
def test_words_get_the_times_that_the_cpu_gives(verb, preset, runs, six_utterances, tmp_path):
    command = verb, six_utterances / "awb", "--model", runs / preset, "-o"
    on_gpu(*command, tmp_path / "gpu", *asking_for_gpu(runs, preset))
    run(*command, tmp_path / "cpu", "--device=cpu")
    found, expected = ctm(tmp_path / "gpu"), ctm(tmp_path / "cpu")
    assert len(found) == 3
    for name in expected:
        np.testing.assert_allclose(edges(found[name]), edges(expected[name]), atol=0.011)


def test_transcribe(runs, six_utterances, tmp_path):
    on_gpu("transcribe", six_utterances / "awb", "--model", runs / "recognizer", "-o", tmp_path)
    assert FIRST.partition("/")[2] in (tmp_path / "utterances.csv").read_text()


def test_search(runs, six_utterances, clip, tmp_path):
    for query in (("--word", WORD.label), ("--example", clip)):
        on_gpu(
            "search", six_utterances / "awb", "--model", runs / "aligner", *query, "-o", tmp_path, *asking_for_gpu(runs)
        )
        assert len((tmp_path / "hits.csv").read_text().splitlines()) > 1


def test_embed(runs, tmp_path):
    command = "embed", runs / "dataset", "--model", runs / "words", "-o"
    on_gpu(*command, tmp_path / "gpu.npz")
    run(*command, tmp_path / "cpu.npz", "--device=cpu")
    found, expected = (np.load(tmp_path / name)["embeddings"] for name in ("gpu.npz", "cpu.npz"))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_python_interface(runs):
    with stand_in_gpu() as calls:
        samples = torch.tensor(samples_of(), device=GPU)
        words = segtrain.load_model(runs / "aligner", "cuda").align(samples, text_of(), sample_rate=RATE).words
        vectors = segtrain.load_model(runs / "words").embed(samples, words=words, sample_rate=RATE)
    assert calls["conv2d"]
    assert len(vectors) == len(words) == len(text_of().split())


@pytest.mark.parametrize("kind", ["wav2vec2", "wavlm"])
def test_the_other_encoders(kind, encoders, six_utterances, clip, tmp_path):
    with stand_in_gpu() as calls:
        run("search", six_utterances / "awb", "--pretrained", encoders / kind, "--example", clip, "-o", tmp_path)
    assert calls["layer_norm"]


@pytest.mark.parametrize("preset", ["aligner", "recognizer"])
def test_without_triton_a_stopped_training_resumes_and_the_fallback_is_announced_once(
    preset, dataset, tmp_path, monkeypatch
):
    command = "train", dataset, "-c", preset, "-o", tmp_path / "run", *BRIEF, "--set=train.epochs=5"
    if preset == "aligner":
        command += ("--set=train.settled_ms=0.001",)  # So that it watches the edges, but does not stop.
    end_epoch = Trainer._end_epoch

    def stop_in_the_last_epoch(trainer):
        if len(trainer.history) == 4:
            raise KeyboardInterrupt
        return end_epoch(trainer)

    with monkeypatch.context() as patch, stand_in_gpu():
        patch.setattr(Trainer, "_end_epoch", stop_in_the_last_epoch)
        run(*command, status=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*computed on the CPU")
        result = on_gpu(*command, "--resume", why_not_triton="Triton is not installed")
    assert result.stderr.count("Triton is not installed, so the CTC loss is computed on the CPU") == 1
    assert not result.kernel_calls


def test_an_aligner_adapts_to_a_long_recording_with_tied_states(corpus, quick_run, tmp_path, monkeypatch):
    use_parameters(monkeypatch, tying=TyingParameters(most_untied_units=20))
    write_wave(corpus / "story.wav", joined(NAMES[:25])[0])
    write(corpus / "story.txt", " ".join(map(text_of, NAMES[:25])))
    run("prep", corpus, "-o", tmp_path / "longer")
    move_end(quick_run / f"aligned/textgrids/{FIRST}.TextGrid")
    options = "--init", quick_run, "--corrected", quick_run, *BRIEF
    result = on_gpu("train", tmp_path / "longer", "-o", tmp_path / "adapted", *options)
    assert "pieces" in result.stdout


@pytest.mark.parametrize("why_not_triton", [None, "Triton is not installed"])
@pytest.mark.filterwarnings("ignore:Triton is not installed")
def test_the_loss_and_best_paths(why_not_triton):
    def results(device):
        torch.manual_seed(0)
        logits = torch.randn(20, 2, 5).to(device).requires_grad_()
        labels = [torch.tensor(values, device=device) for values in ([[1, 2], [3, 3]], [20, 15], [2, 2])]
        loss = segtrain.ctc_loss(logits, *labels, from_logits=True)
        loss.backward()
        tensors = loss, logits.grad, *segtrain.forced_align(logits.detach(), *labels)
        assert {tensor.device for tensor in tensors} == {device}
        return [tensor.tolist() for tensor in tensors], segtrain.greedy_decode(logits.detach(), labels[1])

    with stand_in_gpu(why_not_triton):
        assert results(GPU) == results(torch.device("cpu"))
