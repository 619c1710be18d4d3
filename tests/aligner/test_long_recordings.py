"""Placing the words of a long recording, to align them and to train on them."""

import numpy as np
import pytest

from segtrain import load_dataset, load_model
from segtrain.aligner.long_recordings.placement import FIRST_UNIT_COLUMN, Speech, find_places
from segtrain.aligner.parameters import PlacementParameters
from segtrain.aligner.text import Text
from segtrain.aligner.training.phases import AlignerPhases
from segtrain.annotation.textgrid import format_textgrid
from segtrain.audio import vad
from segtrain.audio.frontends import front_end_for
from segtrain.base.records import Line, Span, Tier
from segtrain.base.settings import FeatureSettings, Settings
from segtrain.text.pronunciation import Pronouncer
from tests.helpers import (
    CYRILLIC,
    FIRST,
    IN_TURN,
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
    speech = Speech(
        np.zeros((frame_numbers.size, front_end.size)),
        np.zeros(frame_numbers.size),
        front_end,
        frame_numbers,
        parameters,
    )
    written = [Line(("word",) * 8)] * 16
    text = Text.of(Pronouncer.of(Settings()), written, front_end.clock, slack=0, corrected=None)
    found = find_places(scores, speech, text, lines[:16].reshape(-1, 4).tolist()).spans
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
    made = {"silence": lambda: np.zeros(seconds * RATE), "music": lambda: chords(seconds)}
    pause = made[sound]() if sound in made else steady_sounds(seconds)[sound]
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


def write_story(folder, samples, text):
    write_wave(folder / "story.wav", samples), write(folder / "story.txt", text)
    return folder


@pytest.fixture
def chunks(monkeypatch):
    """Those that training cuts long recordings into."""
    found = []
    chunks_of = AlignerPhases._chunks_of

    def watched(*arguments):
        found.extend(of_recording := chunks_of(*arguments))
        return of_recording

    monkeypatch.setattr(AlignerPhases, "_chunks_of", watched)
    return found


@pytest.mark.parametrize(
    ("respelling", "features"),
    [
        (CYRILLIC, {}),
        (str.maketrans("a", "h", "eiou"), {}),
        ({}, {"hop_ms": 15, "cepstra": 20, "filters": 40, "deltas": 1}),
    ],
    ids=["Cyrillic", "unwritten vowels", "other frames"],
)
def test_the_builtin_model_cuts_a_recording_for_a_training_from_scratch(respelling, features, chunks, tmp_path):
    samples, _, truth = joined(IN_TURN[:26])
    text = " ".join(word.translate(respelling) or "h" for word in transcript(IN_TURN[:26]).lower().split())
    options = [f"--set=features.{key}={value}" for key, value in features.items()]
    run("run", write_story(tmp_path / "corpus", samples, text), "-o", tmp_path / "out", *QUICK, *options)

    clock = front_end_for(FeatureSettings(**features)).clock
    words_in_their_chunk = 0
    for chunk in chunks:
        middles = truth[chunk.first_word :][: len(chunk.text.split())].mean(axis=1) / clock.frame_seconds
        words_in_their_chunk += ((chunk.start_frame < middles) & (middles < chunk.stop_frame)).sum()
    assert len(chunks) > 5
    assert words_in_their_chunk > 0.9 * len(truth)


@pytest.mark.parametrize("options", [[], QUICK], ids=["adapting", "from scratch"])
def test_a_wrong_transcript_is_not_trained_on(options, tmp_path):
    corpus = write_story(tmp_path / "corpus", joined(IN_TURN[:26])[0], transcript(IN_TURN[50:76]))
    assert "mark the utterances" in refusal("run", corpus, "-o", tmp_path / "out", *options)


def test_run_starts_from_one_recording_in_characters_without_spaces(tmp_path):
    """The text has no word's edge, so each of its letters is a token."""
    characters = CYRILLIC | str.maketrans("", "", ".,?' -")
    samples, _, truth = joined(IN_TURN[:30])
    words = [word.translate(characters) for word in transcript(IN_TURN[:30]).lower().split()]
    write_wave(tmp_path / "corpus/story.wav", samples)
    write(tmp_path / "corpus/story.txt", transcript(IN_TURN[:30], "\n").lower().translate(characters))
    run("run", tmp_path / "corpus", "-o", tmp_path / "out", "--set=corpus.words=characters")
    found = ctm(tmp_path / "out/run/aligned")["story"]
    assert [span.label for span in found] == list("".join(words))
    firsts = np.cumsum([0, *map(len, words[:-1])])
    assert np.mean(np.abs(edges(found)[firsts, 0] - truth[:, 0]) < 0.1) > 0.8


def test_run_starts_from_one_long_recording_and_cuts_it_by_the_line(tmp_path):
    names = IN_TURN[:30]
    samples, _, truth = joined(names)
    write_story(tmp_path / "corpus", samples, transcript(names, "\n"))
    command = "run", tmp_path / "corpus", "-o", tmp_path / "out"
    run(*command)
    assert share_within_50_ms(ctm(tmp_path / "out/run/aligned")["story"], truth) > 0.9
    assert [utterance["text"] for utterance in load_dataset(tmp_path / "out/dataset")] == list(map(text_of, names))
    table = rows(tmp_path / "out/run/aligned/utterances.csv")
    assert "nothing was trained" in run(*command).stderr
    assert rows(tmp_path / "out/run/aligned/utterances.csv") == table


def test_when_no_word_finds_a_place_the_refusal_points_to_a_route_that_works(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 65 * RATE)
    write_wave(tmp_path / "hopeless/a.wav", noise), write(tmp_path / "hopeless/a.txt", transcript(IN_TURN[:20]))
    assert "mark the utterances of five minutes" in refusal("run", tmp_path / "hopeless", "-o", tmp_path / "no", *QUICK)

    samples, extents, truth = joined(IN_TURN[:30])
    marked = [Span(text_of(name), *extent) for name, extent in zip(IN_TURN[:15], extents)]
    write(tmp_path / "marked/story.TextGrid", format_textgrid([Tier("speech", marked)], extents[-1][1]))
    write_wave(tmp_path / "marked/story.wav", samples)
    run("run", tmp_path / "marked", "-o", tmp_path / "first")
    whole = write_story(tmp_path / "all", samples, transcript(IN_TURN[:30]))
    run("run", whole, "-o", tmp_path / "second", "--init", tmp_path / "first")
    assert share_within_50_ms(ctm(tmp_path / "second/run/aligned")["story"], truth) > 0.8
