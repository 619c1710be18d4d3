"""What `transcribe` gives beside its text."""

import json

import numpy as np
import pytest
import torch

from segtrain import load_dataset
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.alignment import DRAFT
from segtrain.base.records import Span
from segtrain.recognizer.decoding import Decoder
from segtrain.recognizer.model import RecognizerModel
from segtrain.recognizer.ngrams import count_ngrams
from segtrain.recognizer.timing import TimedWord, utterances_of
from segtrain.tasks.user_settings import Choices
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from tests.helpers import NAMES, RATE, REFERENCE, ctm, joined, rows, run, tiers_of, write_wave
from tests.reviewing import Client


def test_the_drafts_words_are_those_of_its_text_and_lie_on_the_spoken_ones(recognizer, untranscribed, tmp_path):
    run("transcribe", untranscribed, "--model", recognizer, "-o", tmp_path, "--beam", 1)
    words = ctm(tmp_path)
    for name, *tokens in map(str.split, (tmp_path / "transcripts.txt").read_text().splitlines()):
        assert [word.label for word in words[name]] == tokens
    assert (
        json.loads(run("evaluate", REFERENCE, tmp_path, "--cuts", "--tolerance", 60, "--json").stdout)["precision"] > 50
    )


def test_a_long_recording_is_split_at_its_pauses(recognizer, tmp_path):
    parts = [np.pad(joined([name])[0], RATE // 2) for name in NAMES[:20]]
    audio = write_wave(tmp_path / "audio/long.wav", np.concatenate(parts))
    joins = np.cumsum(list(map(len, parts)))[:-1] / RATE
    run("transcribe", audio.parent, "--model", recognizer, "-o", tmp_path / "draft", "--beam", 4)
    extents = [(float(row["start"]), float(row["end"])) for row in rows(tmp_path / "draft/utterances.csv").values()]
    assert 18 <= len(extents) <= 30
    assert sum(start + 0.7 < join < end - 0.7 for start, end in extents for join in joins) <= 2  # Speech on both sides.
    assert (np.diff(np.ravel(extents)) >= -1e-9).all()

    (line,) = (tmp_path / "draft/transcripts.txt").read_text().splitlines()
    tiers = tiers_of(tmp_path / "draft/textgrids/long.TextGrid")
    assert [word.label for word in tiers["words"]] == line.split()[1:]
    assert len(tiers["letters"]) > len(tiers["words"])
    run("prep", audio.parent, "-o", tmp_path / "dataset", "--times", tmp_path / "draft")
    dataset, skipped = load_dataset(tmp_path / "dataset"), rows(tmp_path / "dataset/skipped.csv")
    assert all("only digital silence" in row["reason"] for row in skipped.values())  # A word may be made up there.
    lines = [one for one in StoredAlignment(tmp_path / "draft").utterances() if one.id not in skipped]
    assert [one["text"] for one in dataset] == [" ".join(one.labels) for one in lines]
    assert len(dataset.segments) == sum(len(one.words) for one in lines)
    run("report", tmp_path / "draft")


def test_a_drafts_line_is_doubtful_until_it_is_checked(recognizer, corpus, tmp_path):
    draft = tmp_path / "draft"
    result = run("transcribe", corpus, "--model", recognizer, "-o", draft, "--beam", 1, "--strict")
    assert "doubtful until you check them" in result.stdout
    table = rows(draft / "utterances.csv")
    assert {(row["status"], row["reason"]) for row in table.values()} == {("doubtful", DRAFT)}
    assert len({row["confidence"] for row in table.values()}) > 1

    client = Client(draft)
    first = client.open(next(iter(table)))
    assert client.save(first, checked=True).json["status"] == "ok"
    run("prep", corpus, "-o", tmp_path / "dataset", "--times", draft, "--strict")
    words = list(load_dataset(tmp_path / "dataset").words)
    assert len(words) == sum(map(len, ctm(draft).values()))
    assert {word["utterance"] for word in words if not word["doubtful"]} == {first["id"]}


def test_speech_without_a_long_pause_is_split_at_its_longest():
    starts = np.arange(60) * 0.5 + 0.2 * (np.arange(60) >= 25)
    words = [TimedWord(Span("a", start, start + 0.5), []) for start in starts]
    assert [len(one.words) for one in utterances_of(words)] == [25, 35]


@pytest.mark.parametrize(("repeats", "expected"), [(1, "AKATA"), (2, "KATA")])
def test_a_new_word_is_spelt_like_the_known_ones_unless_the_vocabulary_is_closed(repeats, expected):
    settings = Choices.of("recognizer").resolve()
    counts = count_ngrams([["taka", "kata", "kaka", "tataka", "katata"]] * repeats, 3)
    model = RecognizerModel(settings, Pronouncer(settings.text), Alphabet("akt"), counts)
    a, k, t = np.eye(5)[2:]
    probabilities = np.array([a, k, a, t, 0.4 * a + 0.6 * k]) + 1e-4
    words = Decoder(model, settings.decode).decode(torch.tensor(probabilities, dtype=torch.float32).log(), 0)
    assert [word.label for word in words] == [expected]
