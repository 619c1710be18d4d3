"""The real Whisper, and the models that are refused."""

import shutil
from pathlib import Path

import numpy as np
import pysubs2
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from segtrain import SegtrainError
from segtrain.acoustic.pretrained.files import locate
from segtrain.base.progress import Progress
from segtrain.commands.transcribe.with_whisper import names_whisper
from segtrain.whisper.model import Whisper
from tests.helpers import IN_TURN, RATE, ctm, joined, recipe, refusal, run, text_of, write_wave
from tests.stand_in_gpu import is_on_gpu, stand_in_gpu

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def tiny():
    try:
        return locate(TINY, Progress(), to_transcribe=True).weights[0].parent
    except SegtrainError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_recipe_gives_timed_text(device, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples, _, truth = joined(IN_TURN[:4])
    write_wave(tmp_path / "interviews/first.wav", np.pad(samples, (0, 3 * RATE)))
    (*transcribe,), review, export = recipe("drafts.md", "With Whisper")
    transcribe[transcribe.index("--model") + 1] = TINY
    result = run(*transcribe, "--device", device)
    assert "Language detected: en" in result.stdout
    assert "transformers" not in result.stderr
    assert review == ["review", "draft"]
    run(*export)

    words = ctm(tmp_path / "draft")["first"]
    written, said = (
        [token.lower().strip(".,!?") for token in tokens]
        for tokens in ([word.label for word in words], " ".join(map(text_of, IN_TURN[:4])).split())
    )
    assert Levenshtein.distance(written, said) < 0.25 * len(said)
    blocks = Levenshtein.editops(written, said).as_matching_blocks()
    errors = [words[one.a + n].start - truth[one.b + n, 0] for one in blocks for n in range(one.size)]
    assert np.abs(errors).mean() < 0.03
    assert len(pysubs2.load("exported/first.srt")) >= 2


def test_a_gpu_takes_the_chunks_of_several_files_as_one_batch(tiny, tmp_path, monkeypatch):
    batches = []
    write = Whisper.write
    monkeypatch.setattr(Whisper, "write", lambda *given: batches.append(given[1].states) or write(*given))
    monkeypatch.setattr("segtrain.whisper.model._GPU_PRECISION", torch.float32)  # A CPU is very slow in half.
    for number in range(2):
        write_wave(tmp_path / f"audio/{number}.wav", IN_TURN[number])
    with stand_in_gpu():
        run("transcribe", tmp_path / "audio", "--model", tiny, "-o", tmp_path / "draft")
    assert (len(batches[0]), is_on_gpu(batches[0])) == (2, True)
    assert [len(words) for words in ctm(tmp_path / "draft").values()] == [
        pytest.approx(len(text_of(name).split()), abs=1) for name in IN_TURN[:2]
    ]


@pytest.mark.parametrize(
    ("lacking", "cause"), [("generation_config.json", "generation_config.json"), ("tokenizer*", "tokenizer")]
)
def test_a_copy_that_lacks_a_part_is_refused(lacking, cause, tiny, tmp_path):
    ignored = shutil.ignore_patterns(lacking, "vocab.json", "merges.txt", "added_tokens.json", "special*")
    shutil.copytree(tiny, tmp_path / "copy", ignore=ignored, copy_function=lambda old, new: Path(new).symlink_to(old))
    assert cause in refusal(
        "transcribe", write_wave(tmp_path / "a.wav"), "--model", tmp_path / "copy", "-o", tmp_path / "out"
    )


def test_another_kind_of_model_is_refused(encoders, tmp_path):
    command = "transcribe", write_wave(tmp_path / "a.wav"), "-o", tmp_path / "out", "--model"
    assert "a hubert model is no Whisper" in refusal(*command, encoders / "hubert")
    assert "by its whole name" in refusal(*command, "large-v3")


def test_a_mistyped_run_is_not_looked_up_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()
    names = "results/recogniser", "recogniser", "results", "openai/whisper-base", "someone/kotoba-v2"
    assert [names_whisper(Path(name)) for name in names] == [False, False, False, True, True]
