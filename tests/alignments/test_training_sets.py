"""Which sentences become clips, where they are cut, and how the three kinds of training set come back."""

import json
import textwrap
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from segtrain.aligner import doubts
from segtrain.aligner.decoding import TimedWord
from segtrain.aligner.parameters import ConfidenceParameters
from segtrain.alignments import writers
from segtrain.alignments.training_sets.records import ClipOptions
from segtrain.alignments.writers.base import Destination, Recording
from segtrain.audio.pauses import quiet_place
from segtrain.audio.reading.excerpts import Excerpt, read_excerpts
from segtrain.base.alignment import PHONES, WORDS, Alignment, Parent
from segtrain.base.mismatches import mismatch_reasons
from segtrain.base.progress import Progress
from segtrain.base.records import UNSAID, UNWRITTEN, Interval, Mismatch, Span
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.folder import output_folder
from segtrain.corpus.layouts import read_corpus
from segtrain.text.languages import language_for
from tests.helpers import NAMES, RATE, joined, needs_espeak, recipe, refusal, run, text_of, write, write_wave
from tests.mismatching import Talk, table

KINDS = ("audiofolder", "nemo", "ljspeech")
WORD_SECONDS = 0.4


def lines_of(script, start=1.0, **fields):
    """The lines of one long recording, which end at each `/`.

    A number after `+` is a pause, and after `~` unwritten speech. A word with `*` is unsaid, and one with `?` unsure.
    """
    lines, time = [], start
    for text in script.split("/"):
        words, mismatches = [], []
        for token in text.split():
            if token[0] in "+~":
                end = round(time + float(token[1:]), 3)
                mismatches += [Mismatch(UNWRITTEN, time, end)] * (token[0] == "~")
            elif token[0] == "*":
                words.append(Span(token[1:], time, time).as_soundless())
                end = words[-1].end
                mismatches.append(Mismatch(UNSAID, time, end, len(words) - 1))
            else:
                end = round(time + WORD_SECONDS, 3)
                words.append(Span(token.lstrip("?"), time, end, 0.2 if token[0] == "?" else 0.9))
            time = end
        unsure = ["unsure times for some"] * any(word.confidence == 0.2 for word in words)
        reason = "; ".join([*mismatch_reasons(mismatches, words), *unsure])
        place = {"id": f"line{words[0].start}", "recording": "a", "start": words[0].start, "end": words[-1].end}
        place["parent"] = Parent("a", 0, 60)
        lines.append(Alignment({WORDS: words}, 0.9, reason, mismatches=tuple(mismatches), **place | fields))
    return lines


class Screen(Progress):
    def __init__(self):
        self.lines = []
        self.note = self.warn = self.lines.append


@pytest.fixture
def export(tmp_path):
    """Exports lines over a recording that has a sound for each word. Gives the kept texts, and each other's cause."""

    def export(lines, **options):
        samples = np.zeros((60 * RATE, 2))
        for line in lines:
            for word in line.said_words:
                first, stop = round(word.start * RATE), round(word.end * RATE)
                samples[first:stop, (line.channel or 1) - 1] += 0.3 * np.sin(np.arange(first, stop))
        audio = write_wave(tmp_path / "a.wav", samples)
        export.screen = Screen()
        with output_folder(tmp_path) as folder, folder.together():
            destination = Destination(folder, "utf-8", export.screen, clip_options=ClipOptions(**options))
            with destination.open_files:
                recording = Recording([replace(line, audio=audio) for line in lines])
                writers.feed(writers.opened([writers.ON_REQUEST[kind] for kind in KINDS], destination), [recording])
            folder.remove(*writers.every_output())
        export.rows = table(tmp_path / "audiofolder/metadata.csv")
        left_out = table(tmp_path / "audiofolder/left-out.csv")
        return [row["text"] for row in export.rows], {row["text"]: row["cause"] for row in left_out}

    return export


def test_a_fault_costs_only_its_own_sentence_of_a_wrapped_line(export):
    script = (
        "We came very / late. +.3 It was *so dark. +.3 We / saw no boat. +.3 Nobody ?spoke to us. +.3 So we went / "
        "home. +.6 Ana ~.3 slept there. +.3 Ben sat up. +.1 ~.3 +.5 / Then it was [inaudible] day."
    )
    kept, lost = export(lines_of(script))
    assert kept == ["We came very late.", "We saw no boat.", "So we went home."]
    assert lost == {
        "It was so dark.": "unsaid word",
        "Nobody spoke to us.": "doubt",
        "Ana slept there.": "unwritten speech",
        "Ben sat up.": "unwritten speech",
        "Then it was [inaudible] day.": "unwritten speech",
    }
    assert "Training set: kept 3 clips, 6 s, at 16000 Hz" in export.screen.lines
    assert "    unwritten speech: 3 sentences, 5 s" in export.screen.lines


@pytest.mark.parametrize("is_estimated", [False, True])
@pytest.mark.parametrize(("deficit", "kept"), [(0, ["We came late."]), (9, [])])
def test_only_a_poor_fit_counts_against_a_whole_line(deficit, kept, is_estimated, export):
    """The reasons are the aligner's own, so that their wording cannot drift apart."""
    (line,) = lines_of("We came late. +.3 It was ?dark.")
    timed = [TimedWord((), np.zeros(2), is_estimated and word.label == "dark.") for word in line.words]
    said = {number: doubts.SaidWord(number, word, [0, 400], 0.9, deficit) for number, word in enumerate(timed)}
    reason = doubts.assessed(line.tiers, [], said, True, ConfidenceParameters()).reason
    assert export([replace(line, reason=reason)])[0] == kept


def test_a_check_keeps_a_sentence_without_its_unsaid_words(export):
    first, second = lines_of("It was *so ?dark. +.3 We ~.3 saw / no *red boat.")
    assert export([replace(first, is_checked=True), second]) == (
        ["It was dark."],
        {"We saw no red boat.": "unsaid word"},
    )


def test_drafts_need_a_check_or_the_option(export):
    first, second, third = (line.as_draft() for line in lines_of("We came late. +.3 / It ?was dark. +.3 / So we left."))
    lines = [first, second, replace(third.with_reason(""), is_checked=True)]
    assert export(lines) == (["So we left."], dict.fromkeys(["We came late.", "It was dark."], "unchecked draft"))
    assert "--drafts" in export.screen.lines[-1]
    assert export(lines, drafts=True) == (["We came late.", "So we left."], {"It was dark.": "doubt"})


def test_guessed_words_and_bare_events_are_no_text(export):
    kept, lost = export(lines_of("<word> <word> <word> +3 [music] +3", is_checked=True))
    assert not kept and list(lost.values()) == ["no text"] * 2
    assert "empty" in export.screen.lines[-1]


@pytest.mark.parametrize("channels", [(None, None), (1, 2)])
def test_an_overlap_counts_only_on_the_same_channel(channels, export, tmp_path):
    ana = lines_of("We came very late. +2 So we left.", speaker="Ana", channel=channels[0], parent=None, end=9)
    ben = lines_of("Yes you did.", 1.9, speaker="Ben", channel=channels[1], parent=None)
    kept, lost = export(ana + ben)
    if channels[0]:
        assert kept == ["We came very late.", "Yes you did.", "So we left."]
        sound, _ = soundfile.read(tmp_path / "audiofolder" / export.rows[0]["file_name"])
        assert sound.ndim == 1 and abs(sound).max() == pytest.approx(0.3, abs=0.01)
    else:
        assert (kept, set(lost.values())) == (["So we left."], {"overlap"})


def test_sentences_that_touch_are_never_cut_apart(export):
    kept, lost = export(lines_of("We came late. It was dark. +.3 We went home. Ana *then slept there."))
    assert kept == ["We came late. It was dark."]
    assert lost == {"We went home.": "no pause", "Ana then slept there.": "unsaid word"}


def test_clips_have_margins_that_end_in_the_pauses(export):
    export(lines_of("We came late. +.1 It was dark. +3 We went home."))
    times = [float(row[edge]) for row in export.rows for edge in ("start", "end")]
    assert times == pytest.approx([0.8, 2.255, 2.255, 3.7, 6.3, 7.9], abs=0.015)


def test_a_short_sentence_joins_its_nearer_neighbour_but_not_across_a_turn(export):
    assert export(lines_of("We came late. +.6 Yes. +.2 It was dark. +2 Well."))[0] == [
        "We came late.",
        "Yes. It was dark.",
    ]
    first, reply, last = lines_of("Well. +.1 / Yes? +.1 / It was dark.", speaker="Ana")
    kept, lost = export([first, replace(reply, speaker="Ben"), last])
    assert (kept, lost) == (["It was dark."], {"Well.": "too short", "Yes?": "too short"})


def test_a_long_sentence_is_divided_at_a_clause_if_it_has_a_pause(export):
    script = "We came very late, +.1 and +.1 then +.1 it got quite dark. +.5 So we all went home to our own beds."
    kept, lost = export(lines_of(script), max_seconds=3)
    assert kept == ["We came very late,", "and then it got quite dark."]
    assert list(lost.values()) == ["too long"]
    export(lines_of("So we all went home again now."), max_seconds=3)
    assert float(export.rows[0]["duration"]) == 3


def test_pauses_divide_a_long_recording_but_not_a_short_utterance(export):
    script = "we came late +.8 it was dark"
    assert export(lines_of(script))[0] == ["we came late", "it was dark"]
    assert export(lines_of(script, parent=None))[0] == ["we came late it was dark"]
    assert [float(export.rows[0][edge]) for edge in ("start", "end")] == [1, 4.2]


def test_a_heading_ends_with_its_line_but_a_wrapped_line_does_not(export):
    wrapped = ["Ana came very late with", "Ben and then they sat by", "Cyril until they had to", "leave."]
    script = " +.3 / ".join(["Part the First", *wrapped])
    assert export(lines_of(script))[0] == ["Part the First", " ".join(wrapped)]


def test_digits_stay_without_a_language_and_events_go(export):
    export(lines_of("Room 42 was [coughs] free [laughs].", is_checked=True))
    assert export.rows[0]["normalized_text"] == "Room 42 was free."
    assert "--language" in export.screen.lines[-1]


@needs_espeak
@pytest.mark.parametrize(
    ("language", "typed", "heard", "said"),
    [
        ("en", "It was (1984).", "nineteen eighty four", "It was (nineteen eighty four)."),
        ("en", "It was 1984!", "one nine eight four", "It was one nine eight four!"),
        ("de", "Es war 3. Mai.", "dritter", "Es war dritter Mai."),
    ],
)
def test_a_number_is_written_as_it_was_heard(language, typed, heard, said, export):
    (line,) = lines_of(typed, language=language)
    number = line.words[2]
    phones = [
        Span(phone, number.start, number.end) for phone in language_for(language).pronunciations(heard)[0].split()
    ]
    export([replace(line, tiers={**line.tiers, PHONES: phones})])
    assert (export.rows[0]["text"], export.rows[0]["normalized_text"]) == (typed, said)


@pytest.mark.parametrize("speaker", ["", "=Ana, R."])
def test_the_sets_come_back_with_their_text_and_speakers(speaker, export, tmp_path):
    texts = ['"Go home," she said.', "=1+1 is a|b, no?", '"We all left."']
    script = " +.5 ".join([*texts, "It *was very dark."])
    export(lines_of(script, speaker=speaker, recording="../train/test 1"))
    assert [row["text"] for row in export.rows] == [texts[0], f" {texts[1]}", texts[2]]
    assert export.rows[0]["file_name"] == "wavs/TRAIN-TEST-1_00000800.wav"
    assert all(line.count("|") == 2 for line in (tmp_path / "ljspeech/metadata.csv").read_text("utf-8").splitlines())
    for kind in KINDS:
        corpus = read_corpus(tmp_path / kind, CorpusSettings())
        assert not corpus.skipped and not corpus.guesses
        assert [one.text.replace("｜", "|") for one in corpus.utterances] == texts
        assert {(one.speaker, one.start, one.end) for one in corpus.utterances} == {(speaker, 0, None)}


def test_times_in_a_table_stay_within_its_audio_unless_that_is_the_cut_clip(tmp_path):
    write_wave(tmp_path / "a.wav", np.ones(5 * RATE) / 2)
    write(tmp_path / "list.csv", "file_name,recording,start,end,text\na.wav,tape 1,1,2,Hello\n")
    assert [(one.start, one.end) for one in read_corpus(tmp_path, CorpusSettings()).utterances] == [(1, 2)]


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_cut_avoids_a_fading_word_and_a_click(rate):
    times = np.arange(round(0.4 * rate)) / rate
    noise = np.random.default_rng(0).normal(size=len(times)).astype(np.float32)
    assert 0.25 < quiet_place(noise * np.where(times < 0.25, 0.03, 1e-4), rate, 0.2) < 0.35
    assert 0.03 < abs(quiet_place(noise * np.where(abs(times - 0.2) < 0.03, 0.1, 1e-4), rate, 0.2) - 0.2) < 0.1


@pytest.mark.parametrize("name", ["a.flac", "a.mp3"])
def test_one_pass_gives_the_excerpts_of_the_whole(name, tmp_path):
    path = write_wave(tmp_path / name, np.random.default_rng(0).uniform(-0.5, 0.5, (40 * RATE, 2)))
    excerpts = [Excerpt(0, 40, 2), Excerpt(35, 36, 2), Excerpt(16, 17, 2), Excerpt(15, 33, 2), Excerpt(39, 41, 2)]
    found = {}
    for some in (excerpts[:1], excerpts[1:]):
        read_excerpts(path, some, lambda number, samples, _, some=some: found.update({some[number]: samples}))
    for one in excerpts:
        assert np.array_equal(found[one], found[excerpts[0]][one.start * RATE : one.end * RATE])


def test_untranscribed_talk_beside_a_sentence_is_kept_out_of_its_clip(export):
    (line,) = lines_of("We came late.")
    export([replace(line, unexplained=(Interval(2.5, 6),))])
    assert float(export.rows[0]["end"]) < 2.4
    assert export([replace(line, unexplained=(Interval(2.3, 6),))])[1] == {"We came late.": "unwritten speech"}


def test_statuses_count_and_another_export_removes_only_stale_clips(tmp_path):
    talk = Talk(tmp_path, NAMES[:3])
    first, second, third = map(text_of, NAMES[:3])
    talk.align(f"Ana: {first}\nBen: {second.replace(' ', ' zebra ', 1)}\nAna: {third}\nBen: Bye.", "--also=ljspeech")

    def texts(folder):
        return [line.split("|")[1] for line in (folder / "ljspeech/metadata.csv").read_text("utf-8").splitlines()]

    assert texts(talk.out) == [first, third]
    sets = tmp_path / "sets"
    run("export", talk.out, "--to=ljspeech", "--to=nemo", "-o", sets)
    own = write(sets / "ljspeech/wavs/mine.wav", "mine")
    statuses = talk.out / "utterances.csv"
    rows = statuses.read_text("utf-8").splitlines(keepends=True)
    rows[2:4] = rows[2].replace(",ok,", ",noisy,"), rows[3].replace(",doubtful,", ",ok,")
    write(statuses, "".join(rows))
    run("export", talk.out, "--to=ljspeech", "--sample-rate=22050", "-o", sets)
    talk.align(None, "--also=ljspeech")
    assert texts(sets) == texts(talk.out) == [second, third]
    assert table(sets / "ljspeech/left-out.csv")[0]["reason"] == "you have marked it as noisy"
    assert [soundfile.info(path).samplerate for path in sets.glob("ljspeech/wavs/TALK*")] == [22_050] * 2
    assert own.exists()

    write(sets / "nemo/manifest.jsonl", "")
    assert "edited" in refusal("export", talk.out, "--to=nemo", "-o", sets)
    assert "--max-seconds" in refusal("export", talk.out, "--to=nemo", "--min-seconds=30", "-o", sets, status=2)
    assert "training set" in run("export", talk.out, "--to=clips", "--sample-rate=8000", "-o", sets, status=2).output


def test_the_recipe_turns_a_book_into_a_training_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples, _, times = joined(NAMES[:4])
    texts = list(map(text_of, NAMES[:4]))
    write_wave(tmp_path / "book/chapter-1.wav", samples)
    faulty = texts[2].replace(" ", " hippopotamus ", 1)
    write(tmp_path / "book/chapter-1.txt", textwrap.fill(" ".join([*texts[:2], faulty, texts[3]]), 30))
    for arguments in recipe("training-sets.md", "From a book to a training set"):
        run(*arguments)
    clips = [json.loads(line) for line in (tmp_path / "sets/nemo/manifest.jsonl").read_text("utf-8").splitlines()]
    assert [clip["text"] for clip in clips] == [*texts[:2], texts[3]]
    for clip in clips:
        assert not any(start < cut < end for start, end in times for cut in (clip["start"], clip["end"]))
        assert soundfile.info(tmp_path / "sets/nemo" / clip["audio_filepath"]).duration == pytest.approx(
            clip["duration"]
        )
    assert [row["text"] for row in table(tmp_path / "sets/audiofolder/left-out.csv")] == [faulty]
