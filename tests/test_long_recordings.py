import numpy as np
import pytest

from segtrain import load_model
from segtrain.base.records import Span, Tier
from segtrain.learning.aligner.guesses import find_vowels
from segtrain.storage.formats.textgrid import format_textgrid
from tests.helpers import NAMES, QUICK, RATE, ctm, edges, joined, refusal, rows, run, text_of, write, write_wave

ORDER = sorted(NAMES, key=lambda name: name[-4:])[:100]  # The voices take turns, and no sentence recurs.


def transcript(names):
    return " ".join(map(text_of, names))


def share_within_50_ms(words, truth):
    return (np.abs(edges(words) - truth) <= 0.05).mean()


def test_a_long_recording_aligns_as_well_as_its_utterances(aligner):
    samples, _, truth = joined(ORDER)
    alignment = load_model(aligner).align(samples, transcript(ORDER), RATE)
    assert share_within_50_ms(alignment.words, truth) > 0.87
    assert alignment.status == "ok"


@pytest.mark.parametrize("missing", [slice(0, 12), slice(20, 50), slice(60, 70)])
def test_it_gets_past_untranscribed_stretches(missing, aligner):
    names = ORDER[:70]
    samples, extents, truth = joined(names)
    kept = (truth[:, 0] < extents[missing][0][0]) | (truth[:, 0] > extents[missing][-1][1])
    alignment = load_model(aligner).align(
        samples, transcript(name for name in names if name not in names[missing]), RATE
    )
    assert share_within_50_ms(alignment.words, truth[kept]) > 0.85
    assert "unexplained speech" in alignment.reason


def test_it_gets_past_text_that_is_never_said(aligner):
    samples, _, truth = joined(ORDER[:20] + ORDER[26:50])
    alignment = load_model(aligner).align(samples, transcript(ORDER[:50]), RATE)
    first, stop = (len(transcript(ORDER[:count]).split()) for count in (20, 26))
    assert share_within_50_ms(alignment.words[:first] + alignment.words[stop:], truth) > 0.82
    assert np.mean([word.confidence for word in alignment.words[first:stop]]) < 0.3
    assert alignment.status == "doubtful"


def test_the_text_alone_gives_the_vowels_away():
    words = [[ord(letter) - 97 for letter in word if letter.isalpha()] for word in transcript(NAMES).lower().split()]
    vowels = {chr(97 + number) for number in np.flatnonzero(find_vowels(words, 26))}
    assert set("aeio") <= vowels
    assert not vowels & set("lmnrs")


def test_run_bootstraps_from_one_long_recording(tmp_path):
    samples, _, truth = joined(ORDER)
    write_wave(tmp_path / "corpus/story.wav", samples), write(tmp_path / "corpus/story.txt", transcript(ORDER))
    run("run", tmp_path / "corpus", "-o", tmp_path / "out", "--set=train.epochs=12")
    assert share_within_50_ms(ctm(tmp_path / "out/run/aligned")["story"], truth) > 0.8
    assert "excerpt from" in (tmp_path / "out/run/aligned/report.html").read_text(encoding="utf-8")


def test_when_bootstrapping_fails_the_refusal_points_to_a_route_that_works(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 65 * RATE)
    write_wave(tmp_path / "hopeless/a.wav", noise), write(tmp_path / "hopeless/a.txt", transcript(ORDER[:20]))
    assert "mark the utterances of a few minutes" in refusal(
        "run", tmp_path / "hopeless", "-o", tmp_path / "no", *QUICK
    )

    samples, extents, truth = joined(ORDER)
    marked = [Span(text_of(name), *extent) for name, extent in zip(ORDER[:60], extents)]
    write(tmp_path / "marked/story.TextGrid", format_textgrid([Tier("speech", marked)], extents[-1][1]))
    write(tmp_path / "all/story.txt", transcript(ORDER))
    for folder in ("marked", "all"):
        write_wave(tmp_path / folder / "story.wav", samples)
    run("run", tmp_path / "marked", "-o", tmp_path / "first", "--set=train.epochs=10")
    run("run", tmp_path / "all", "-o", tmp_path / "second", "--init", tmp_path / "first", "--set=train.epochs=5")
    assert share_within_50_ms(ctm(tmp_path / "second/run/aligned")["story"], truth) > 0.8
    assert list(rows(tmp_path / "second/run/aligned/utterances.csv")) == ["story"]
