"""Training that starts from the built-in model, and training that makes such a model."""

import pytest

from segtrain import load_model
from segtrain.aligner import builtin
from segtrain.tasks.loading import open_model
from segtrain.training import runs
from segtrain.training.loop import Trainer
from tests.helpers import (
    FIRST,
    IN_TURN,
    RATE,
    ctm,
    mean_error_ms,
    needs_espeak,
    refusal,
    run,
    samples_of,
    text_of,
    tiers_of,
    write,
    write_corpus,
)
from tests.stand_in_gpu import GPU, stand_in_gpu

NAMES = IN_TURN[:4]
TWO_EPOCHS = "--set=train.epochs=2", "--set=train.batch_size=2"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a tiny corpus, its dataset, and what `align` makes of it."""
    folder = tmp_path_factory.mktemp("tiny")
    run("prep", write_corpus(folder / "corpus", NAMES), "-o", folder / "dataset")
    run("align", folder / "corpus", "-o", folder / "aligned")
    return folder


def test_a_tiny_corpus_gets_the_times_that_align_gives(tiny, tmp_path):
    assert "too little speech to improve it" in run("run", tiny / "corpus", "-o", tmp_path).stdout
    assert ctm(tmp_path / "run/aligned") == ctm(tiny / "aligned")
    run("align", tiny / "corpus", "--model", tmp_path, "-o", tmp_path / "again")
    assert ctm(tmp_path / "again") == ctm(tiny / "aligned")
    assert "nothing was trained" in run("run", tiny / "corpus", "-o", tmp_path).stderr


def test_the_settings_of_a_dataset_do_not_rule_out_the_builtin_model(tiny, tmp_path):
    run("train", tiny / "dataset", "-c", tiny / "dataset/settings.yaml", "-o", tmp_path)
    assert ctm(tmp_path / "aligned") == ctm(tiny / "aligned")


def test_so_it_does_with_a_pretrained_encoder(tiny, encoders, tmp_path):
    run("run", tiny / "corpus", "-o", tmp_path, "--pretrained", encoders / "whisper")
    assert ctm(tmp_path / "run/aligned") == ctm(tiny / "aligned")


def test_the_report_of_a_run_without_epochs_opens(page, tiny, tmp_path):
    run("run", tiny / "corpus", "-o", tmp_path)
    page.goto((tmp_path / "run/report.html").as_uri())
    assert "the network that it started from" in page.text_content("body")


def test_from_scratch_gives_a_narrow_network_of_letters(tiny, tmp_path):
    run("train", tiny / "dataset", "-o", tmp_path, "--from-scratch", *TWO_EPOCHS)
    model = open_model(tmp_path)
    assert not model.is_wide
    assert set(model.alphabet.units) == set(filter(str.isalpha, "".join(map(text_of, NAMES)).lower()))


def test_from_scratch_does_not_go_with_a_wide_network_to_adapt(tiny, tmp_path):
    run("train", tiny / "dataset", "-o", tmp_path / "first")
    options = "--init", tmp_path / "first", "--from-scratch"
    assert "leave out either" in refusal("train", tiny / "dataset", "-o", tmp_path / "second", *options)


def test_it_resumes_exactly(tiny, tmp_path, monkeypatch):
    command = "train", tiny / "dataset", *TWO_EPOCHS, "--device=cpu", "--set=train.checkpoint_seconds=0", "-o"
    run(*command, tmp_path / "whole")
    learn = Trainer._learn

    def learn_or_fail(trainer, batch):
        if trainer._step == 3:
            raise MemoryError
        learn(trainer, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_learn", learn_or_fail)
        assert "out of memory" in refusal(*command, tmp_path / "broken")
    run(*command, tmp_path / "broken", "--resume")
    assert (tmp_path / "broken" / runs.MODEL).read_bytes() == (tmp_path / "whole" / runs.MODEL).read_bytes()
    before, after = (
        model.network.output.weight.detach() for model in (builtin.model(), open_model(tmp_path / "whole"))
    )
    assert 0 < (after - before).norm() < 0.1 * before.norm()


def test_it_runs_on_a_gpu(tiny, tmp_path):
    with stand_in_gpu() as calls:
        assert f"on {GPU}" in run("train", tiny / "dataset", "-o", tmp_path, *TWO_EPOCHS).stdout
    assert calls["conv2d"] and calls["kernel"]
    assert mean_error_ms(tmp_path / "aligned") < mean_error_ms(tiny / "aligned") + 10


@needs_espeak
def test_the_multilingual_preset_makes_a_model_that_serves_as_the_builtin_one_does(tmp_path):
    corpus = write_corpus(tmp_path / "audio", IN_TURN[:8])
    lines = [f"audio/{name}.ogg\t{text_of(name)}\t{tag}\n" for name, tag in zip(IN_TURN[:8], ["en", "de"] * 4)]
    table = write(tmp_path / "corpus.tsv", "audio\ttext\tlanguage\n" + "".join(lines))
    run("prep", table, "-o", tmp_path / "dataset")
    small = "--set=model.width=16", "--set=train.epochs=2", "--set=aligner.flat_start_rounds=3"
    screen = run("train", tmp_path / "dataset", "-c", "multilingual", "-o", tmp_path / "run", *small).stdout
    assert "earlier phases: teacher" in screen

    model = open_model(tmp_path / "run")
    assert model.is_wide and model.settings.aligner.learn_spelling
    orthographies = model.pronouncer.letter_sounds.orthographies
    assert set(orthographies) == {"en", "de"}
    assert model.pronouncer.letter_sounds.read(tuple("the"), orthographies["en"]) != [("t",), (), ("e",)]

    run("align", corpus, "--model", tmp_path / "run", "-o", tmp_path / "out")
    assert list(tiers_of(tmp_path / f"out/textgrids/{FIRST}.TextGrid")) == ["words", "letters"]
    phones = load_model(tmp_path / "run").align(samples_of(), text_of(), RATE, language="en").units
    assert phones[0].label == "ð"
    assert all(phone.end > phone.start for phone in phones)
