"""Annotations come out on the audio's clock, and speakers on their own channels."""

import numpy as np
import pytest
import soundfile

from segtrain.annotation.elan import parse_elan
from segtrain.annotation.line_formats import format_ctm
from segtrain.annotation.tiers import read_tiers
from segtrain.base.records import Span
from tests.helpers import RATE
from tests.reading import eaf, excerpt_grid, extents, grid, read, report, speech, timed, touching, wave

WORDS = touching("one two", 1)
SHIFTED_WORDS = touching("one two", 2)
OVERLAPPING = {"Ana": [("one two", 0, 4)], "Ben": [("three four", 2.5, 6)]}


def header(*media):
    descriptors = [
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/{name}" MIME_TYPE="{kind}/x" TIME_ORIGIN="{origin}"/>'
        for name, kind, origin in media
    ]
    return f"<HEADER>{''.join(descriptors)}</HEADER>"


def stereo(tiers, crosstalk):
    """The first speaker is on the right, and the second on the left."""
    voices = []
    for number, spans in enumerate(tiers.values()):
        voice = np.zeros_like(speech())
        for _, start, end in spans:
            voice[int(start * RATE) : int(end * RATE)] = speech(number)[RATE // 2 :][: int((end - start) * RATE)]
        voices.append(voice)
    right, left = voices
    return wave(np.stack([left + crosstalk * right, right + crosstalk * left], axis=1) / 2)


STEREO = stereo(OVERLAPPING, 1)


def channels(corpus):
    return [one.channel for one in corpus.utterances]


@pytest.mark.parametrize(
    "media",
    [
        [("a%20b.wav", "audio", 1000)],
        [("a b.mp4", "video", 3000), ("other.wav", "audio", 2000), ("a b.wav", "audio", 1000)],
        [("other.wav", "audio", 2000), ("a b.mp4", "video", 1000)],
        [("camera.mp4", "video", 3000), ("renamed.wav", "audio", 1000)],
    ],
)
def test_elans_time_origin_is_that_of_this_audio(media, tmp_path):
    annotation = {"a b.eaf": eaf(("words", {}, WORDS), header=header(*media))}
    corpus = read(tmp_path / "beside", {"a b.wav": None} | annotation)
    assert timed(corpus.utterances[0]) == SHIFTED_WORDS
    assert "by +1 s" in report(corpus)
    assert timed(read(tmp_path, {"a b.wav": None}, annotation).utterances[0]) == SHIFTED_WORDS


def test_an_unclear_time_origin_is_a_guess(tmp_path):
    annotation = eaf(("words", {}, WORDS), header=header(("x.wav", "audio", 0), ("y.wav", "audio", 500)))
    assert "link the audio" in read(tmp_path, {"a.wav": None, "a.eaf": annotation}).guesses[0]


def test_elans_time_units():
    text = eaf(("Ana", {}, [("a b", 1, 2)]), header='<HEADER TIME_UNITS="PAL-frames"/>', per_second=25)
    assert parse_elan(text, "a").tiers[0].spans == [Span("a b", 1, 2)]


def test_unaligned_slots_divide_their_own_parent_and_are_no_word_times(tmp_path):
    text = eaf(("Ana", {}, [("one two", 0, 4)]), ("Ben", {}, [("a b", 3, 5)]), ("words", {"PARENT_REF": "Ana"}, WORDS))
    text = text.replace('"t4" TIME_SLOT_REF2="t5"', '"t0" TIME_SLOT_REF2="t5"').replace(
        '"t5" TIME_VALUE="1500"', '"t5"'
    )
    text = text.replace('"t6" TIME_SLOT_REF2="t7"', '"t5" TIME_SLOT_REF2="t1"')
    assert parse_elan(text, "a").tiers[2].spans == [Span("one", 0, 2), Span("two", 2, 4)]
    assert not read(tmp_path, {"a.wav": None, "a.eaf": text}).utterances[0].words


def test_an_excerpt_with_preserved_times_is_shifted_in_and_out(tmp_path):
    annotation = {"a.TextGrid": excerpt_grid("words", touching("one two", 102), 100, 106)}
    (utterance,) = read(tmp_path / "beside", {"a.wav": None} | annotation).utterances
    assert timed(utterance) == SHIFTED_WORDS
    assert read_tiers(utterance.annotation, "utf-8", utterance.audio)[0].spans == list(utterance.words)
    assert timed(read(tmp_path, {"a.wav": None}, annotation).utterances[0]) == SHIFTED_WORDS


@pytest.mark.parametrize("extent", [(1, 3), (0.05, 6)])
def test_a_textgrid_for_a_part_of_its_audio_keeps_its_times(extent, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "a.TextGrid": excerpt_grid("Ana", [("one two", 1, 2)], *extent)})
    assert extents(corpus) == [(1, 2)]
    assert "not shifted" in report(corpus)


@pytest.mark.parametrize("tiers", [OVERLAPPING, {"Ana": [("one two", 0, 5)], "Ben": [("oh yes", 1, 2)]}])
def test_the_levels_show_each_speakers_channel(tiers, tmp_path):
    corpus = read(tmp_path, {"a.wav": stereo(tiers, 0.1), "a.TextGrid": grid(tiers)})
    assert channels(corpus) == [2, 1]
    assert "Ana on 2, Ben on 1" in report(corpus)


def test_ordinary_stereo_stays_mixed(tmp_path):
    assert channels(read(tmp_path, {"a.wav": stereo(OVERLAPPING, 0.6), "a.TextGrid": grid(OVERLAPPING)})) == [None] * 2


def test_audio_is_not_opened_without_a_question(tmp_path, monkeypatch):
    files = {"a.wav": STEREO, "a.lab": "hi", "b.wav": STEREO, "b.TextGrid": grid({"Ana": [("one two", 0, 1)]})}
    monkeypatch.setattr(soundfile, "SoundFile", None)
    assert len(read(tmp_path, files).utterances) == 2


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"segments": "u r 0 1 0\nv r 1 2 1\n"}, [1, 2]),
        ({"segments": "u r 0 1 A\nv r 1 2 B\n"}, [1, 2]),
        ({"segments": "u r 0 1 2\nv r 1 2 1\n"}, [2, 1]),
        ({"segments": "u r 0 1\nv s 1 2\n", "reco2file_and_channel": "r a A\ns a B\n"}, [1, 2]),
        ({"segments": "u r 0 1\nv s 1 2\n", "reco2file_and_channel": "r r A\ns s A\n"}, [None, None]),
    ],
)
def test_kaldis_channels(files, expected, tmp_path):
    common = {"a.wav": STEREO, "wav.scp": "r a.wav\ns a.wav\n", "text": "u one\nv two\n"}
    assert channels(read(tmp_path, common | files)) == expected


@pytest.mark.parametrize("labels", [("1", "2"), ("0", "1"), ("a", "B"), ("left", "right")])
def test_a_tables_channels(labels, tmp_path):
    corpus = read(
        tmp_path, {"a.wav": STEREO, "t.csv": "audio,text,channel\na.wav,one,{}\na.wav,two,{}".format(*labels)}
    )
    assert [(one.text, one.channel) for one in corpus.utterances] == [("one", 1), ("two", 2)]


def test_channels_that_cannot_be_used_are_named(tmp_path):
    table = "audio,text,channel\na.wav,one,3\nb.wav,two,2\nc.wav,three,BBC\n"
    corpus = read(tmp_path, {"a.wav": STEREO, "b.wav": None, "c.wav": STEREO, "t.csv": table})
    assert channels(corpus) == [None, None]
    assert "it has 2 channels" in corpus.skipped[0].reason
    assert "'BBC'" in report(corpus) and "b.wav" in report(corpus)


@pytest.mark.parametrize("split", [False, True])
def test_a_ctm_gives_each_utterance_its_channels_words(split, tmp_path):
    table = "audio,text,start,end,channel\na.wav,no,0,2,1\na.wav,no,0,2,2\n"
    left, right = "a A 1 0.5 no\n", "a B 0.5 0.5 no\n"
    times = {"left.ctm": left, "right.ctm": right} if split else {"all.ctm": left + right}
    corpus = read(tmp_path, {"a.wav": STEREO, "t.csv": table}, times)
    assert [timed(one) for one in corpus.utterances] == [[("no", 1, 1.5)], [("no", 0.5, 1)]]


@pytest.mark.parametrize(
    ("content", "expected"), [("a 1 1 1 x\na 2 1.5 1 y\n", [1, 2]), ("a B 1 1 x\n", [2]), ("a 1 1 1 x\n", [None])]
)
def test_a_ctm_states_channels_but_a_lone_1_does_not(content, expected, tmp_path):
    assert channels(read(tmp_path, {"a.wav": STEREO, "a.ctm": content})) == expected


def test_a_ctm_is_written_with_its_channel():
    assert format_ctm("a", [Span("x", 0, 1)], channel=2).startswith("a 2 ")
