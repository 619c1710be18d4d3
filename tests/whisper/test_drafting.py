"""What `transcribe` makes of Whisper's text."""

import csv

import numpy as np
import pytest

from segtrain.alignments.reader import StoredAlignment
from segtrain.base.alignment import DRAFT
from segtrain.base.errors import SegtrainError
from segtrain.whisper import timing
from tests.helpers import (
    FIRST,
    IN_TURN,
    RATE,
    ctm,
    edges,
    joined,
    needs_espeak,
    refusal,
    rows,
    run,
    samples_of,
    steady_sounds,
    text_of,
    write_wave,
)
from tests.reviewing import Client
from tests.whisper.scripted import MODEL, ScriptedWhisper


def sentences(*names):
    return " ".join(text_of(name).capitalize().rstrip(".") + "." for name in names)


def drafted(folder, samples, *options):
    screen = run("transcribe", write_wave(folder / "talk.wav", samples), *MODEL, "-o", folder / "draft", *options)
    return folder / "draft", screen.output


def text_in(draft):
    return (draft / "transcripts.txt").read_text(encoding="utf-8").removeprefix("talk").strip()


def unsaid_in(draft):
    with (draft / "mismatches.csv").open(encoding="utf-8", newline="") as file:
        return [row["word"] for row in csv.DictReader(file) if row["kind"] == "unsaid"]


def melody(seconds=8):
    """Plucked notes, whose level rises and falls as that of syllables does."""
    time = np.arange(RATE // 4) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 13, 4 * seconds) / 12)
    notes = [
        sum(np.sin(2 * np.pi * pitch * n * time) / n for n in range(1, 9)) * np.exp(-12 * time) for pitch in pitches
    ]
    return 0.2 * np.concatenate(notes)


def test_each_sentence_is_a_line_with_the_aligners_edges(monkeypatch, tmp_path):
    samples, _, truth = joined(IN_TURN[:3])
    ScriptedWhisper(monkeypatch, sentences(*IN_TURN[:3]))
    draft, screen = drafted(tmp_path, samples)
    assert text_in(draft) == sentences(*IN_TURN[:3])
    assert np.abs(edges(ctm(draft)["talk"]) - truth).mean() < 0.03
    assert {name: row["reason"] for name, row in rows(draft / "utterances.csv").items()} == {
        f"talk#000{number}": DRAFT for number in (1, 2, 3)
    }
    assert "Language detected: en" in screen


def test_invented_words_are_left_out_and_stay_listed(monkeypatch, tmp_path):
    invented = "Subtitles by the community of volunteers."
    ScriptedWhisper(monkeypatch, f"{sentences(FIRST)} {invented}")
    draft, screen = drafted(tmp_path, samples_of())
    assert text_in(draft) == sentences(FIRST) == " ".join(word.label for word in ctm(draft)["talk"])
    assert unsaid_in(draft) == invented.split()
    assert "left out: 6 words of Whisper's" in screen
    (line,) = StoredAlignment(draft).utterances()
    assert [word.label for word in line.invented] == invented.split()


def test_a_loop_that_cannot_fit_is_cut_back_to_what_is_said(monkeypatch, tmp_path):
    ScriptedWhisper(monkeypatch, sentences(*[FIRST] * 30))
    draft, _ = drafted(tmp_path, samples_of())
    assert text_in(draft) == sentences(FIRST)
    assert len(unsaid_in(draft)) == 29 * len(text_of().split())


def test_a_misheard_word_stays(monkeypatch, tmp_path):
    words = sentences(FIRST).split()
    words[max(range(1, len(words) - 1), key=lambda number: len(words[number]))] = "chimney"
    ScriptedWhisper(monkeypatch, " ".join(words), probability=0.4)
    draft, _ = drafted(tmp_path, samples_of())
    assert (text_in(draft), unsaid_in(draft)) == (" ".join(words), [])


def test_speech_that_whisper_passes_over_is_given_to_it_alone(monkeypatch, tmp_path):
    first, skipped, last = IN_TURN[:3]
    whisper = ScriptedWhisper(monkeypatch, sentences(first, last), sentences(skipped))
    draft, _ = drafted(tmp_path, joined(IN_TURN[:3])[0])
    assert text_in(draft) == sentences(first, skipped, last)
    assert len(whisper.chunks[1]) == pytest.approx(len(samples_of(skipped)), abs=0.6 * RATE)


@pytest.mark.parametrize("name", ["zeros", *steady_sounds()])
def test_silence_and_steady_noise_give_no_text(name, monkeypatch, tmp_path):
    ScriptedWhisper(monkeypatch, "Thank you.", probability=0.3)
    draft, _ = drafted(tmp_path, steady_sounds().get(name, np.zeros(RATE)))
    assert text_in(draft) == (draft / "words.ctm").read_text() == ""


@pytest.mark.parametrize(
    ("text", "probability"), [("Thank you.", 0.2), ("I'm going to go. " * 12, 0.95), ("[Music]", 1)]
)
def test_music_gives_no_text(text, probability, monkeypatch, tmp_path):
    whisper = ScriptedWhisper(monkeypatch, text, probability=probability)
    draft, screen = drafted(tmp_path, melody())
    assert ("most of what Whisper wrote for talk is left out" in screen) == (text != "[Music]")
    assert whisper.chunks
    assert text_in(draft) == ""
    assert unsaid_in(draft) == text.replace("[Music]", "").split()


def test_the_channels_of_a_call_become_speakers_despite_cross_talk(monkeypatch, tmp_path):
    asked, answered = IN_TURN[:2]
    left = np.pad(samples_of(asked), (0, len(samples_of(answered))))
    right = np.pad(samples_of(answered), (len(samples_of(asked)), 0))
    whisper = ScriptedWhisper(monkeypatch, sentences(asked), sentences(answered))
    draft, screen = drafted(tmp_path, np.column_stack([left + 0.1 * right, right + 0.1 * left]))
    lines = [(one.speaker, one.channel, " ".join(one.labels)) for one in StoredAlignment(draft).utterances()]
    assert lines == [("channel1", 1, sentences(asked)), ("channel2", 2, sentences(answered))]
    assert len(whisper.chunks[0]) < len(samples_of(asked)) + 0.6 * RATE
    assert "Channels taken for speakers: talk" in screen


def test_an_interrupted_draft_goes_on_where_it_stopped(monkeypatch, tmp_path):
    def fail(_):
        raise SegtrainError("the power has gone")

    names = IN_TURN[:3]
    for number, name in enumerate(names):
        write_wave(tmp_path / f"audio/{number}.wav", name)
    command = "transcribe", tmp_path / "audio", *MODEL, "-o", tmp_path / "draft"
    ScriptedWhisper(monkeypatch, sentences(names[0]), sentences(names[1]), fail)
    run(*command, status=1)
    with (tmp_path / "draft/.whisper/0.jsonl").open("a") as cache:
        cache.write('\n["torn", ["li')
    whisper = ScriptedWhisper(monkeypatch, sentences(names[2]))
    run(*command)
    assert len(whisper.chunks) == 1
    assert text_in(tmp_path / "draft").splitlines() == [f"{n} {sentences(name)}" for n, name in enumerate(names)]


@needs_espeak
def test_a_language_that_is_told_is_used_and_gives_phones(monkeypatch, tmp_path):
    whisper = ScriptedWhisper(monkeypatch, sentences(FIRST))
    draft, screen = drafted(tmp_path, samples_of(), "--language", "deu-AT")
    (line,) = StoredAlignment(draft).utterances()
    assert (whisper.told[0], line.language, line.unit_tier) == ("de", "deu-AT", "phones")
    assert "detected" not in screen
    assert "sound like another language than they were written in: talk (en)" in screen


def test_without_espeak_the_words_are_timed_by_their_letters(monkeypatch, tmp_path):
    def missing(_):
        raise SegtrainError("espeak-ng is not installed")

    monkeypatch.setattr(timing, "language_for", missing)
    ScriptedWhisper(monkeypatch, sentences(FIRST))
    draft, screen = drafted(tmp_path, samples_of(), "--language", "en")
    (line,) = StoredAlignment(draft).utterances()
    assert (line.language, line.unit_tier, " ".join(line.labels)) == ("", "letters", sentences(FIRST))
    assert "timed by its letters" in screen


def test_a_number_that_cannot_be_read_is_not_taken_for_missed_speech(monkeypatch, tmp_path):
    monkeypatch.setattr(timing.ChunkTimer, "_if_pronounceable", lambda *_: "")
    text = f"{sentences(IN_TURN[0])} 7. {sentences(IN_TURN[2])}"
    whisper = ScriptedWhisper(monkeypatch, text, "7.")
    draft, _ = drafted(tmp_path, joined(IN_TURN[:3])[0])
    assert (text_in(draft), len(whisper.chunks)) == (text, 1)


def test_an_export_says_that_it_lacks_the_corrections_made_in_elan(monkeypatch, tmp_path):
    ScriptedWhisper(monkeypatch, sentences(*IN_TURN[:2]))
    draft, _ = drafted(tmp_path, joined(IN_TURN[:2])[0])
    assert "ELAN" not in run("export", draft, "--to", "eaf", "-o", tmp_path / "elan").stderr
    assert "check or correct some lines" in refusal("prep", tmp_path / "talk.wav", "--add", draft, "-o", tmp_path / "d")
    exported = tmp_path / "elan/talk.eaf"
    exported.write_text(exported.read_text().replace(sentences(IN_TURN[0]), sentences(IN_TURN[0]).upper()))
    assert "what you did in ELAN to 1 line" in run("export", draft, "--to", "srt", "-o", tmp_path / "srt").stderr

    exported.rename(tmp_path / "talk.eaf")
    run("align", tmp_path / "talk.wav", "-o", tmp_path / "aligned", "--also", "srt")
    assert sentences(IN_TURN[0]).upper().split()[0] in (tmp_path / "aligned/srt/talk.srt").read_text()


def test_a_checked_line_outlasts_another_model(monkeypatch, tmp_path):
    ScriptedWhisper(monkeypatch, sentences(*IN_TURN[:2]))
    draft, _ = drafted(tmp_path, joined(IN_TURN[:2])[0])
    client = Client(draft)
    assert client.save(client.open("talk#0002"), checked=True).status_code == 200
    ScriptedWhisper(monkeypatch, sentences(*IN_TURN[:2]).upper())
    drafted(tmp_path, joined(IN_TURN[:2])[0], "--beam", 2)
    lines = [(" ".join(one.labels), one.status) for one in StoredAlignment(draft).utterances()]
    assert lines == [(sentences(IN_TURN[0]).upper(), "doubtful"), (sentences(IN_TURN[1]), "ok")]


def test_an_unknown_language_is_refused(monkeypatch, tmp_path):
    ScriptedWhisper(monkeypatch)
    command = "transcribe", write_wave(tmp_path / "a.wav"), *MODEL, "-o", tmp_path / "draft", "--language", "german"
    assert "does not know the language 'german'; give one of these codes: de en" in refusal(*command)
    assert not (tmp_path / "draft").exists()
