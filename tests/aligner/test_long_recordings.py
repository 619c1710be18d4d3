"""Placing the words of a long recording, with a model and without one."""

import numpy as np
import pytest
from segtrain.aligner.long_recordings.bootstrap import find_vowels

from segtrain import load_dataset, load_model
from segtrain.aligner import builtin
from segtrain.aligner.long_recordings import bootstrap
from segtrain.aligner.long_recordings.placement import FIRST_UNIT_COLUMN, Speech, find_places
from segtrain.aligner.parameters import Parameters, PlacementParameters, SmallCorpusParameters
from segtrain.aligner.text import Text
from segtrain.annotation.textgrid import format_textgrid
from segtrain.audio import vad
from segtrain.audio.frontends import front_end_for
from segtrain.base.records import Line, Span, Tier
from segtrain.base.settings import FeatureSettings, Settings
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from tests.aligner import use_parameters
from tests.helpers import (
    FIRST,
    IN_TURN,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    ctm,
    edges,
    joined,
    refusal,
    rows,
    run,
    samples_of,
    share_within_50_ms,
    steady_sounds,
    text_of,
    write,
    write_wave,
)

LATIN = "abcdefghijklmnopqrstuvwxyz"


def transcript(names, separator=" "):
    return separator.join(map(text_of, names))


def test_a_long_recording_aligns_as_well_as_its_utterances(aligner):
    samples, _, truth = joined(IN_TURN)
    alignment = load_model(aligner).align(samples, transcript(IN_TURN), RATE)
    assert share_within_50_ms(alignment.words, truth) > 0.93
    assert alignment.status == "ok"


@pytest.mark.parametrize("missing", [slice(0, 12), slice(20, 50), slice(60, 70)])
def test_it_gets_past_untranscribed_stretches(missing, aligner):
    names = IN_TURN[:70]
    samples, extents, truth = joined(names)
    kept = (truth[:, 0] < extents[missing][0][0]) | (truth[:, 0] > extents[missing][-1][1])
    alignment = load_model(aligner).align(
        samples, transcript(name for name in names if name not in names[missing]), RATE
    )
    assert share_within_50_ms(alignment.words, truth[kept]) > 0.9
    assert "unexplained speech" in alignment.reason


def error_beside_clearer_repeats(seed, parameters):
    """The worst, in seconds, on scripted scores. Talk before two muffled lines repeats them clearly, among others."""
    random = np.random.default_rng(seed)
    lines = FIRST_UNIT_COLUMN + random.integers(0, 26, (26, 8, 4))  # Each has eight words of four letters.
    said = lines[[*range(8), *range(16, 20), 8, 9, *range(20, 26), *range(8, 16)]]
    heard = np.repeat(said.ravel(), 2)
    steps_a_line = len(heard) // len(said)
    right_scores = np.full(len(heard), 1.5)
    right_scores[20 * steps_a_line : 22 * steps_a_line] = 1
    scores = random.normal(-1, 0.3, (len(heard), FIRST_UNIT_COLUMN + 26)).astype(np.float32)
    scores[np.arange(len(heard)), heard] = right_scores

    front_end = front_end_for(FeatureSettings())
    frame_numbers = np.arange(3 * len(heard)).reshape(-1, 3)
    speech = Speech(np.zeros((frame_numbers.size, front_end.size)), front_end, frame_numbers, parameters)
    written = [Line(("word",) * 8)] * 16
    text = Text.of(Pronouncer.of(Settings()), written, front_end.clock, slack=0, corrected=None)
    found, _ = find_places(scores, speech, text, lines[:16].reshape(-1, 4).tolist())
    true_starts = frame_numbers[::8, 0].reshape(-1, 8)[[*range(8), *range(20, 28)]].ravel()
    return np.abs(found.starts - true_starts).max() * front_end.clock.frame_seconds


@pytest.mark.parametrize("seed", range(4))
def test_talk_that_repeats_some_lines_more_clearly_does_not_draw_them(seed):
    assert error_beside_clearer_repeats(seed, PlacementParameters()) < 1
    without_coarse_path = PlacementParameters(untranscribed_seconds=3600)
    assert error_beside_clearer_repeats(seed, without_coarse_path) > 10


def test_it_gets_past_text_that_is_never_said(aligner):
    samples, _, truth = joined(IN_TURN[:20] + IN_TURN[26:50])
    alignment = load_model(aligner).align(samples, transcript(IN_TURN[:50], "\n"), RATE)
    first, stop = (len(transcript(IN_TURN[:count]).split()) for count in (20, 26))
    assert share_within_50_ms(alignment.words[:first] + alignment.words[stop:], truth) > 0.9
    assert np.mean([word.confidence for word in alignment.words[first:stop]]) < 0.3
    doubtful = [number for number, part in enumerate(alignment.parts) if part.alignment.reason]
    assert set(range(20, 26)) <= set(doubtful) <= set(range(19, 27))


def chords(seconds):
    time = np.arange(RATE // 4) / RATE
    pitches = 110 * 2 ** (np.random.default_rng(0).integers(0, 36, (4 * seconds, 6, 1)) / 12)
    return (0.1 * np.sin(2 * np.pi * pitches * time).sum(axis=1) * np.exp(-8 * time)).ravel()


@pytest.mark.parametrize(
    ("sound", "seconds"), [("silence", 200), ("hiss", 200), ("hum", 200), ("music", 200), ("hiss", 40)]
)
def test_a_long_pause_does_not_move_the_words_around_it(sound, seconds, aligner):
    pause = {"silence": np.zeros(seconds * RATE), "music": chords(seconds), **steady_sounds(seconds)}[sound]
    samples, extents, truth = joined(IN_TURN[:4])
    _, middle = extents[1]
    truth[truth[:, 0] > middle] += len(pause) / RATE
    samples = np.insert(samples, round(middle * RATE), pause)
    words = load_model(aligner).align(samples, transcript(IN_TURN[:4]), RATE).words
    assert share_within_50_ms(words, truth) > 0.88
    errors = np.abs(edges(words) - truth).max(axis=1)
    after_pause = np.searchsorted(truth[:, 0], middle)
    assert errors[after_pause] < (1 if sound == "music" else 0.3)  # The word is "A", which a note can pass for.
    assert np.delete(errors, after_pause).max() < 0.3


@pytest.mark.parametrize("sound", ["hiss", "hum"])
def test_a_steady_sound_is_left_out_up_to_the_speech_beside_it(sound):
    front_end = front_end_for(FeatureSettings())
    speech, steady = samples_of(), steady_sounds()[sound].astype(np.float32)
    marks = vad.may_be_speech(front_end.energy(front_end.frames([speech, steady, speech])), front_end.clock)
    start, stop = (front_end.clock.frames_in(count / RATE) for count in (len(speech), len(speech) + len(steady)))
    assert not marks[start + 10 : stop - 10].any()
    middles = np.array([front_end.clock.nearest_edge(word.middle) for word in ctm(REFERENCE)[FIRST]])
    assert marks[np.r_[middles, stop + middles]].all()


def test_a_tiny_corpus_gains_by_starting_from_the_builtin_model(tmp_path, monkeypatch):
    names = IN_TURN[:3]
    for number, name in enumerate(names):
        write_wave(tmp_path / f"corpus/{number}.wav", name), write(tmp_path / f"corpus/{number}.txt", text_of(name))
    truth = np.vstack([edges(ctm(REFERENCE)[name]) for name in names])

    def share_after_run(output):
        run("run", tmp_path / "corpus", "-o", output, "--set=train.epochs=5")
        return share_within_50_ms([word for words in ctm(output / "run/aligned").values() for word in words], truth)

    initialised = share_after_run(tmp_path / "with")
    use_parameters(monkeypatch, small_corpus=SmallCorpusParameters(below_seconds=0))
    assert initialised > max(0.8, share_after_run(tmp_path / "without") + 0.1)


def test_the_text_alone_gives_the_vowels_away():
    words = [[ord(letter) - 97 for letter in word if letter.isalpha()] for word in transcript(NAMES).lower().split()]
    vowels = {chr(97 + number) for number in np.flatnonzero(find_vowels(words, 26))}
    assert set("aeio") <= vowels
    assert not vowels & set("lmnrs")


def placed_by_the_bootstrap(text, samples, **features):
    """The start of each word, in seconds. One without a place starts before zero."""
    pronouncer = Pronouncer.of(Settings())
    front_end = front_end_for(FeatureSettings(**features))
    words = Text.of(pronouncer, [Line(tuple(text.split()))], front_end.clock, slack=0, corrected=None)
    alphabet = Alphabet(sorted({unit for (spelling,) in words.words for unit in spelling}))
    found = bootstrap.place_words(front_end, alphabet, front_end.frames([samples]), words, Parameters())
    return found.starts * front_end.clock.frame_seconds


@pytest.mark.parametrize(
    ("respelling", "features"),
    [
        (str.maketrans(LATIN, "абкдефгхийклмнопкрстуввхиз"), {}),
        (str.maketrans(LATIN, "".join(reversed(LATIN))), {}),
        (str.maketrans("a", "h", "eiou"), {}),
        ({}, {"hop_ms": 15, "cepstra": 20, "filters": 40, "deltas": 1}),
    ],
    ids=["Cyrillic", "misleading letters", "unwritten vowels", "other frames"],
)
def test_the_bootstrap_places_the_words_of_any_spelling(respelling, features):
    samples, _, truth = joined(IN_TURN)
    text = " ".join(word.translate(respelling) or "h" for word in transcript(IN_TURN).lower().split())
    assert np.mean(np.abs(placed_by_the_bootstrap(text, samples, **features) - truth[:, 0]) < 0.3) > 0.9


def test_the_bootstrap_places_no_word_of_a_wrong_transcript():
    samples, _, _ = joined(IN_TURN[:50])
    assert (placed_by_the_bootstrap(transcript(IN_TURN[50:]), samples) < 0).all()


def test_the_builtin_model_is_small():
    assert builtin.WEIGHTS.stat().st_size < 10**6


def test_run_starts_from_one_recording_in_characters_without_spaces(tmp_path):
    """Each letter is written with a Chinese character that is read like it, so the text has no word's edge."""
    characters = str.maketrans(LATIN, "啊不克得饿夫个喝一几可了么呢哦破苦日丝特五福屋西衣子", ".,?' -")
    samples, _, truth = joined(IN_TURN[:60])
    words = [word.translate(characters) for word in transcript(IN_TURN[:60]).lower().split()]
    write_wave(tmp_path / "corpus/story.wav", samples)
    # Each character is read as two letters, which need fewer states to fit.
    write(tmp_path / "corpus/story.txt", transcript(IN_TURN[:60], "\n").lower().translate(characters))
    run("run", tmp_path / "corpus", "-o", tmp_path / "out", "--set=train.epochs=8", "--set=aligner.states=2")
    found = ctm(tmp_path / "out/run/aligned")["story"]
    assert [span.label for span in found] == list("".join(words))
    firsts = np.cumsum([0, *map(len, words[:-1])])
    assert np.mean(np.abs(edges(found)[firsts, 0] - truth[:, 0]) < 0.1) > 0.8


def test_run_starts_from_one_long_recording_and_cuts_it_by_the_line(tmp_path):
    samples, _, truth = joined(IN_TURN)
    write_wave(tmp_path / "corpus/story.wav", samples), write(tmp_path / "corpus/story.txt", transcript(IN_TURN, "\n"))
    command = "run", tmp_path / "corpus", "-o", tmp_path / "out", "--set=train.epochs=12"
    run(*command)
    assert share_within_50_ms(ctm(tmp_path / "out/run/aligned")["story"], truth) > 0.9
    assert [utterance["text"] for utterance in load_dataset(tmp_path / "out/dataset")] == list(map(text_of, IN_TURN))
    table = rows(tmp_path / "out/run/aligned/utterances.csv")
    assert "nothing was trained" in run(*command).stderr
    assert rows(tmp_path / "out/run/aligned/utterances.csv") == table


def test_when_no_word_finds_a_place_the_refusal_points_to_a_route_that_works(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 65 * RATE)
    write_wave(tmp_path / "hopeless/a.wav", noise), write(tmp_path / "hopeless/a.txt", transcript(IN_TURN[:20]))
    assert "mark the utterances of a few minutes" in refusal(
        "run", tmp_path / "hopeless", "-o", tmp_path / "no", *QUICK
    )

    samples, extents, truth = joined(IN_TURN)
    marked = [Span(text_of(name), *extent) for name, extent in zip(IN_TURN[:60], extents)]
    write(tmp_path / "marked/story.TextGrid", format_textgrid([Tier("speech", marked)], extents[-1][1]))
    write(tmp_path / "all/story.txt", transcript(IN_TURN))
    for folder in ("marked", "all"):
        write_wave(tmp_path / folder / "story.wav", samples)
    run("run", tmp_path / "marked", "-o", tmp_path / "first", "--set=train.epochs=10")
    run("run", tmp_path / "all", "-o", tmp_path / "second", "--init", tmp_path / "first", "--set=train.epochs=5")
    assert share_within_50_ms(ctm(tmp_path / "second/run/aligned")["story"], truth) > 0.8
