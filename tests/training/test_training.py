import json
import shlex
import shutil

import numpy as np
import pytest
import torch

from segtrain import SegtrainError, load_dataset, load_model
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.settings import DecodeSettings
from segtrain.corpus.dataset import StoredDataset
from segtrain.embeddings.training import average_precision
from segtrain.recognizer.decoding import Decoder
from segtrain.recognizer.ngrams import parse_arpa
from segtrain.tasks.loading import open_model
from segtrain.tasks.registry import TASKS
from segtrain.tasks.training_data import StoredTrainingData
from segtrain.tasks.user_settings import Choices
from segtrain.training import runs
from segtrain.training.examples import held_out
from segtrain.training.job import Job
from segtrain.training.optimiser import AdamW
from segtrain.training.standard_ctc import SPACE
from tests.helpers import (
    CORPUS,
    FIRST,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    ctm,
    edges,
    refusal,
    rows,
    run,
    samples_of,
    text_of,
    tiers_of,
    write,
)


def summary(folder):
    return runs.read_record(folder).summary


def error_of(folder):
    return json.loads(run("evaluate", REFERENCE, folder, "--json").stdout)["mean_ms"]


def test_a_small_corpus_trains_with_a_warning_and_the_printed_command_cuts_its_words(corpus, tmp_path):
    run("prep", corpus, "-o", tmp_path / "data set", "--set=features.deltas=1")
    result = run("train", tmp_path / "data set", "-o", tmp_path / "run", *QUICK, "--set=train.tensorboard=true")
    assert "too little to learn from" in result.stderr
    assert (tmp_path / "run/metrics.csv").read_text().startswith("epoch,seconds,loss\n1,")
    assert list((tmp_path / "run/tensorboard").glob("events.*"))
    assert "frames reused" in run(*shlex.split(result.stdout.rpartition(": segtrain ")[2])).stdout
    assert load_dataset(tmp_path / "data set").segments.shape[1:] == (32, 26)


def test_times_that_come_with_the_corpus_never_train_unless_asked(corpus, quick_run, tmp_path):
    run("prep", corpus, "-o", tmp_path / "timed", "--times", REFERENCE)
    run("train", tmp_path / "timed", "-o", tmp_path / "same", *QUICK)
    assert ctm(tmp_path / "same/aligned") == ctm(quick_run / "aligned")
    result = run("train", tmp_path / "timed", "-o", tmp_path / "told", *QUICK, "--corrected", REFERENCE)
    assert "corrected times constrained 6 utterances" in result.stdout
    assert error_of(tmp_path / "told/aligned") < 15
    run("align", corpus, "--model", tmp_path / "told", "-o", tmp_path / "free")
    assert error_of(tmp_path / "free") < error_of(quick_run / "aligned")


def test_a_lexicon_gives_a_phone_tier_and_words_that_it_lacks_get_times(demo, tmp_path):
    words = sorted({word.strip(".,?").lower() for name in NAMES for word in text_of(name).split()} - {"ferry"})
    entries = [f"{word} {' '.join(word.upper())}" for word in words]
    lexicon = write(tmp_path / "lexicon.txt", "\n".join(["leaves S K O S K", *entries, "the S S S K"]))
    brief = "--set=model.width=64", "--set=train.epochs=8"
    run("train", demo / "dataset", "-o", tmp_path / "run", "--lexicon", lexicon, *brief)
    phones = tiers_of(tmp_path / f"run/aligned/textgrids/{FIRST}.TextGrid")["phones"]
    assert "".join(phone.label for phone in phones).startswith("THEspnLEAVES")
    assert error_of(tmp_path / "run/aligned") < 45
    assert 95 < summary(tmp_path / "run").facts["lexicon_coverage"] < 100
    lexicon.unlink()
    assert load_model(tmp_path / "run").align(samples_of(), text_of(), RATE).units[-1].label == "N"


def test_init_adapts_a_model_and_learns_new_letters(letter_aligner, tmp_path):
    shutil.copytree(CORPUS / "awb", tmp_path / "corpus/awb")
    for path in (tmp_path / "corpus/awb").glob("*.lab"):
        write(path, path.read_text().replace("s", "σ"))
    run("run", tmp_path / "corpus", "-o", tmp_path / "out", "--init", letter_aligner, "--set=train.epochs=4")
    assert open_model(tmp_path / "out").alphabet.units == [*open_model(letter_aligner).alphabet.units, "σ"]
    assert error_of(tmp_path / "out") < 30
    assert not any("estimated" in row["reason"] for row in rows(tmp_path / "out/run/aligned/utterances.csv").values())


def test_the_recognizer_learns_and_its_word_list_helps(recognizer, tmp_path):
    history = summary(recognizer).history
    assert summary(recognizer).best["validation_cer"] == min(row["validation_cer"] for row in history)
    assert history[-1]["validation_cer"] < 0.8 * history[0]["validation_cer"]
    assert summary(recognizer).facts["validation_speakers"] == 1
    shutil.copytree(CORPUS, tmp_path / "audio", ignore=shutil.ignore_patterns("*.lab", "*[1-9].ogg"))
    rates = []
    closed_list = "--set=decode.unknown_penalty=12", "--set=decode.letter_weight=0"
    for beam in (1, 8):
        run(
            "transcribe",
            tmp_path / "audio",
            "--model",
            recognizer,
            "-o",
            tmp_path / "out",
            "--beam",
            beam,
            *closed_list,
        )
        heard = dict(
            [*line.split(" ", 1), ""][:2] for line in (tmp_path / "out/transcripts.txt").read_text().splitlines()
        )
        truth = write(tmp_path / "truth.txt", "".join(f"{name} {text_of(name)}\n" for name in heard))
        rates.append(json.loads(run("evaluate", truth, tmp_path / "out", "--json").stdout)["wer"])
    assert rates[1] < rates[0] < 100
    assert load_model(recognizer).transcribe(np.tile(samples_of(), 25), RATE).count(" ") > 25


def test_the_beam_search_sums_paths_and_follows_an_arpa_model(recognizer, monkeypatch):
    monkeypatch.setattr("segtrain.audio.vad.has_syllables", lambda energy, _: np.ones(len(energy), bool))
    model = open_model(recognizer)
    (a,), (b,) = model.labels(["a"]), model.labels(["b"])
    probabilities = torch.full((5, len(model.network.prior)), 1e-9)
    probabilities[:2, 0], probabilities[:2, a], probabilities[2, SPACE] = 0.6, 0.4, 1
    probabilities[3, a], probabilities[3, b], probabilities[4, 0] = 0.55, 0.45, 1
    model.log_probs, model.typed_forms = lambda _: probabilities.log().numpy(), {"a": "a"}
    ngrams = parse_arpa("\\1-grams:\n0 a\n0 b\n\\2-grams:\n-1 a a\n\\end\\", "a")
    decoders = [DecodeSettings(beam=1), DecodeSettings(weight=0, word_bonus=0), DecodeSettings(word_bonus=0)]
    assert [Decoder(model, one, ngrams).transcribe(np.zeros((15, 39))) for one in decoders] == ["a", "a a", "a b"]


def test_evaluate_counts_edits_whatever_the_case_and_punctuation(tmp_path):
    truth, heard = (
        write(tmp_path / "r.txt", "a One, two three.\nb four\n"),
        write(tmp_path / "h.txt", "a one too three x\n"),
    )
    scores = json.loads(run("evaluate", truth, heard, "--json").stdout)
    assert (scores["wer"], scores["missing"]) == (75, 1)
    assert scores["words"] == {"substitutions": 1, "insertions": 1, "deletions": 1, "length": 4}


def test_the_word_encoder_learns_vectors_that_beat_the_frames(demo, word_encoder, tmp_path):
    first, *_, last = summary(word_encoder).history
    assert last["validation_cer"] < first["validation_cer"] - 10
    assert last["validation_word_accuracy"] > first["validation_word_accuracy"]
    run("embed", demo / "dataset", "--model", word_encoder, "-o", tmp_path / "words.npz")
    with np.load(tmp_path / "words.npz", allow_pickle=False) as arrays:
        assert arrays["words"][: len(text_of().split())].tolist() == text_of().split()
        assert arrays["utterances"][0] == FIRST
        assert [arrays["starts"][0], arrays["ends"][0]] == edges(ctm(demo / "run/aligned")[FIRST])[0].tolist()
        vectors, labels = (
            arrays["embeddings"],
            (np.char.strip(np.char.lower(arrays["words"]), ".,?"), arrays["speakers"]),
        )
    frames = load_dataset(demo / "dataset").segments.reshape(len(vectors), -1)
    assert average_precision(vectors, *labels) > average_precision(frames, *labels) + 0.2
    assert "not replaced" in refusal(
        "embed", demo / "dataset", "--model", word_encoder, "-o", write(tmp_path / "x", "mine")
    )


def test_words_too_long_for_their_segment_are_counted(corpus, tmp_path):
    run("prep", corpus, "-o", tmp_path / "dataset", "--times", REFERENCE, "--set=segments.resample_to=5")
    result = run("train", tmp_path / "dataset", "-c", "words", "-o", tmp_path / "run", *QUICK)
    words = [word["word"].strip(".,?") for word in load_dataset(tmp_path / "dataset").words]
    needed = [len(word) + sum(map(str.__eq__, word, word[1:])) for word in words]
    assert summary(tmp_path / "run").facts["words_too_long"] == sum(frames > 5 for frames in needed)
    assert f"segments.resample_to={max(needed)} in prep would fit all" in result.stderr


def test_the_wrong_model_or_dataset_gives_a_clear_message(corpus, dataset, aligner, recognizer, word_encoder, tmp_path):
    out = "-o", tmp_path / "out"
    assert "cannot transcribe; train one that can with -c recognizer" in refusal(
        "transcribe", corpus, "--model", aligner, *out
    )
    assert "cannot align" in refusal("align", corpus, "--model", recognizer, *out)
    assert "cannot embed" in refusal("embed", dataset, "--model", aligner, *out)
    assert "holds no model" in refusal("align", corpus, "--model", dataset, *out)
    assert "no word segments" in refusal("train", dataset, "-c", "words", *out)
    assert "it is not a dataset" in refusal("train", corpus, *out)
    assert "cannot be used" in refusal("train", dataset, "--device=cuda:99", *out)
    assert "features.deltas is 1, not 2" in refusal("train", dataset, "--set=features.deltas=1", *out)
    run("prep", corpus, "-o", dataset, "--times", REFERENCE, "--set=features.hop_ms=12")
    assert "features.hop_ms is 12.0, not 10.0" in refusal("embed", dataset, "--model", word_encoder, *out)
    assert "features.hop_ms" in refusal("train", dataset, "--init", aligner, *out)
    with pytest.raises(SegtrainError, match="cannot transcribe"):
        load_model(aligner).transcribe(samples_of(), RATE)


def test_validation_holds_out_whole_speakers_where_there_are_some():
    speakers, random = np.arange(100) // 10, np.random.default_rng(0)
    apart = held_out(speakers.tolist(), 0.15, random)
    assert (apart.sum(), len(set(speakers[apart]))) == (20, 2)
    assert held_out([0] * 100, 0.15, random).sum() == 15


@pytest.mark.parametrize("preset", [name for name, task in TASKS.items() if task.uses("train.triton")])
def test_a_kernel_that_differs_from_the_cpus_stops_training(preset, demo, monkeypatch):
    settings = Choices.of(preset).resolve()
    data = StoredTrainingData(StoredDataset(demo / "dataset"), settings, None, Progress())
    (training,) = TASKS[preset].phases(Job(settings, data, None, ProcessGroup(), torch.device("cpu"), Progress()))
    objective = training.objective
    batch = objective.batch(np.arange(2), np.random.default_rng(0))
    objective.check_kernel(batch)

    kernel = objective.run_kernel

    def wrong_with_triton(logits, batch, triton):
        return [part * (1.1 if triton else 1) for part in kernel(logits, batch, triton)]

    monkeypatch.setattr(objective, "run_kernel", wrong_with_triton)
    with pytest.raises(SegtrainError, match=r"differs from the CPU's .* train.triton=false"):
        objective.check_kernel(batch)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_every_precision_trains(precision, dataset, tmp_path):
    run(
        "train",
        dataset,
        "-c",
        "recognizer",
        "-o",
        tmp_path / "run",
        *QUICK,
        f"--set=train.precision={precision}",
        "--set=train.epochs=6",
    )
    first, *_, last = summary(tmp_path / "run").history
    assert last["loss"] < first["loss"]


@pytest.mark.gpu
@pytest.mark.parametrize("preset", TASKS)
@pytest.mark.parametrize("triton", [True, False])
def test_every_preset_trains_on_a_gpu(preset, triton, demo, tmp_path):
    options = "--device=cuda", "--set=train.epochs=8", f"--set=train.triton={triton}"
    result = run("train", demo / "dataset", "-c", preset, "-o", tmp_path, *options)
    first, *_, last = summary(tmp_path).history
    assert last["loss"] < first["loss"]
    has_ctc_loss = preset in ("aligner", "recognizer", "words")
    assert ("computed on the CPU" in result.stderr) == (has_ctc_loss and not triton)


@pytest.mark.parametrize("scales_the_loss", [False, True])
def test_the_optimiser_takes_the_steps_of_torchs_own(scales_the_loss):
    ours, theirs = (torch.arange(4.0).requires_grad_() for _ in range(2))
    own_optimiser = AdamW([ours], weight_decay=0.1)
    own_optimiser.learning_rate = 0.05
    for weights, optimiser in ((ours, own_optimiser), (theirs, torch.optim.AdamW([theirs], 0.05, weight_decay=0.1))):
        scaler = torch.GradScaler("cpu", enabled=scales_the_loss)
        for factor in (1, 2, float("inf") if scales_the_loss else 1, 3):
            optimiser.zero_grad()
            scaler.scale(factor * weights.cos().sum()).backward()
            scaler.unscale_(optimiser)
            scaler.step(optimiser)
            scaler.update()
    torch.testing.assert_close(ours, theirs)
