"""What Whisper is given: chunks, channels and a language."""

import numpy as np
import pytest

from segtrain.acoustic.pretrained.spool import spooled
from segtrain.base.alignment import LETTERS, WORDS, Alignment
from segtrain.base.records import Span
from segtrain.whisper.channels import speakers_by_channel
from segtrain.whisper.chunks import chunks_of, levels_of
from segtrain.whisper.languages import LanguageDetector
from segtrain.whisper.lines import lines_of
from segtrain.whisper.timing import TimedText, Token
from tests.helpers import IN_TURN, RATE, joined, samples_of


def levels(samples):
    return levels_of(spooled([samples.astype(np.float32)], RATE))


def test_chunks_hold_every_word_whole_and_no_long_silence():
    samples, _, words = joined(IN_TURN[:40])
    room = np.random.default_rng(0).normal(0, 1e-4, 60 * RATE)
    own = levels(np.r_[room, samples, room])
    chunks = np.array([(one.start, one.stop) for one in chunks_of(own, np.ones(len(own), bool))]) / 100 - 60
    assert len(chunks) > 2
    assert np.diff(chunks).max() <= 28
    assert all(((chunks[:, 0] <= start) & (end <= chunks[:, 1])).sum() == 1 for start, end in words)
    assert np.diff(chunks).sum() < len(samples) / RATE + 30


@pytest.mark.parametrize(
    ("gains", "speakers"),
    [
        ([[1, 0], [0, 1]], [0, 1]),
        ([[1, 0.2], [0.1, 0.6]], [0, 1]),
        ([[1, 1], [1, 1]], []),
        ([[1, 0.6], [0.6, 1]], []),  # A stereo image.
        ([[1, 1], [0.1, 0.1]], []),  # One microphone is further from both.
    ],
)
def test_channels_are_speakers_only_where_each_has_one_of_its_own(gains, speakers):
    first, second = samples_of(IN_TURN[0]), samples_of(IN_TURN[1])
    turns = np.array([np.pad(first, (0, len(second))), np.pad(second, (len(first), 0))])
    channels = np.array(gains) @ turns + np.random.default_rng(0).normal(0, 1e-4, turns.shape)
    assert list(speakers_by_channel(np.array(list(map(levels, channels))))) == speakers


def test_only_clear_evidence_changes_the_language():
    detector = LanguageDetector()
    detector.note({"de": 0.99, "nl": 0.01}, seconds=60)
    assert detector.choose({"de": 0.1, "nl": 0.9}) == "de"
    assert detector.choose({"de": 0.0001, "nl": 0.9999}) == "nl"


def chunk_of(typed, start=0):
    words = [Span(one.strip(), start + number, start + number + 0.95) for number, one in enumerate(typed)]
    return TimedText([Token(one, 0.5) for one in typed], Alignment({WORDS: words, LETTERS: words}, 1))


def test_a_sentence_runs_across_chunks_and_a_long_one_is_cut_after_a_clause():
    typed = [" So", *[" on"] * 7, " and,", *[" on"] * 15, " ends."]
    lines = lines_of([chunk_of(typed[:12]), chunk_of(typed[12:], start=12)])
    assert [len(line.words) for line in lines] == [9, 16]
    assert {word.confidence for line in lines for word in line.words} == {0.5}


def test_a_script_without_spaces_gets_none():
    lines = lines_of([chunk_of([" 你", "好。", "再", "见。"])])
    assert [line.typed for line in lines] == ["你好。", "再见。"]
