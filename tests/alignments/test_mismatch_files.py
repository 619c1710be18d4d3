"""Mismatches in the records, the table, the TextGrids, the exports and the datasets."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from segtrain import load_dataset
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.records import AlignmentManifest, decode_record, encode_record
from segtrain.alignments.rewriting import refresh
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.alignment import DRAFT, LETTERS, WORDS, Alignment
from segtrain.base.progress import Progress
from segtrain.base.records import UNWRITTEN, Mismatch, Span, Tier
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import output_folder
from tests.helpers import FIRST, IN_TURN, ROOT, ctm, refusal, rows, run, text_of, tiers_of, write
from tests.mismatching import Talk, table

LOOSE = "The ferry zebra leaves the harbour dawn."  # It has `zebra`, and lacks `shortly after`.
SAID = ["The", "ferry", "leaves", "the", "harbour", "dawn."]
HEADER = "utterance,recording,speaker,kind,word_number,word,start,end\n"


@pytest.fixture
def talk(tmp_path):
    return Talk(tmp_path, [FIRST])


@pytest.fixture
def interview(tmp_path):
    """Ben's first line is never said."""
    talk = Talk(tmp_path, IN_TURN[:2])
    talk.screen = talk.align(f"ANA: {LOOSE}\nBEN: Quartz jukebox\nBEN: {text_of(IN_TURN[1])}\nANA: Xylophone").stdout
    return talk


def cut(talk, *options):
    dataset = talk.out.parent / "dataset"
    result = run("prep", talk.corpus, "-o", dataset, "--strict", *options)
    return [word["word"] for word in load_dataset(dataset).words], result


def test_the_table_the_tier_and_the_screen_name_each_mismatch_and_the_ctm_keeps_every_token(talk):
    screen = talk.align(LOOSE).stdout
    _, ferry, _, _, _, shortly, after, _ = talk.truth
    zebra = ferry.end, round(ferry.end + 0.001, 3)
    assert (talk.out / "mismatches.csv").read_text() == (
        f"{HEADER}talk,talk,,unsaid,3,zebra,{zebra[0]},{zebra[1]}\ntalk,talk,,unwritten,,,{shortly.start},{after.end}\n"
    )
    tiers = tiers_of(talk.grid)
    assert list(tiers) == ["words", "letters", "mismatches"]
    assert tiers["mismatches"] == [Span("[unsaid: zebra]", *zebra), Span("[unwritten]", shortly.start, after.end)]
    assert [word.label for word in ctm(talk.out)["talk"]] == LOOSE.split()
    assert re.search(
        r"1 unsaid word; sound without text: [\d.]+ s in 1 place; each is listed in .*mismatches.csv", screen
    )

    assert "mismatches" not in talk.align(text_of()).stdout.replace(str(talk.out), "")
    assert (talk.out / "mismatches.csv").read_text() == HEADER
    assert list(tiers_of(talk.grid)) == ["words", "letters"]


def test_lines_count_their_own_words_and_each_speaker_has_a_tier(interview):
    ids = list(rows(interview.out / "utterances.csv"))
    found = [(ids.index(one["utterance"]), one["word_number"]) for one in table(interview.out / "mismatches.csv")]
    assert found == [(1, "3"), (1, ""), (2, "1"), (2, "2"), (4, "1")]
    tiers = tiers_of(interview.grid)
    assert list(tiers)[4:] == ["ANA - mismatches", "BEN - mismatches"]
    assert [span.label for span in tiers["BEN - mismatches"]] == ["[unsaid: Quartz]", "[unsaid: jukebox]"]


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_praat_opens_a_tier_on_which_an_unsaid_word_stands_in_unwritten_speech(talk, tmp_path):
    talk.align('The ferry leaves the ze"bra shortly after dawn.')
    script = f'Read from file: "{talk.grid}"\nn = Get number of intervals: 3\n'
    script += "for i to n\nlabel$ = Get label of interval: 3, i\nappendInfoLine: label$\nendfor\n"
    command = ["praat", "--no-pref-files", "--run", write(tmp_path / "labels.praat", script)]
    assert subprocess.check_output(command, text=True).splitlines() == ["", '[unsaid: ze"bra]', "[unwritten]", ""]


def test_a_users_own_table_and_tier_of_those_names_stay(talk):
    own = write(talk.out / "mismatches.csv", "mine")
    write(talk.corpus / "talk.txt", LOOSE)
    assert "segtrain did not write it" in refusal("align", talk.corpus, "-o", talk.out)
    assert own.read_text() == "mine"

    own.unlink()
    notes = Tier("mismatches", [Span("odd", 0.1, 0.2)])
    write(talk.corpus / "talk.TextGrid", format_textgrid([notes], talk.extents[-1][1]))
    talk.align()
    tiers = tiers_of(talk.grid)
    assert (tiers["mismatches (original)"], len(tiers["mismatches"])) == (notes.spans, 2)


def test_an_untranscribed_stretch_between_lines_is_listed_under_its_own_id(tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/2/lines/aligned", tmp_path / "aligned")
    (row,) = (row for row in rows(folder / "utterances.csv").values() if "untranscribed" in row["id"])
    with output_folder(folder) as opened:
        assert refresh(opened, Progress())
    listed = table(folder / "mismatches.csv")
    assert [(one["utterance"], one["kind"], one["start"], one["end"]) for one in listed] == [
        (row["id"], "unwritten", row["start"], row["end"])
    ]


def stored(record, origin="align"):
    return decode_record(
        encode_record(record).encode(), AlignmentManifest(2, AlignmentCounts(), "", LETTERS, 0, origin)
    )


def test_the_speech_that_an_earlier_release_named_in_a_reason_becomes_mismatches():
    reason = "it fits poorly; unexplained speech from 0.0 to 1.2 s, from 2.5 to 4.0 s; estimated times for '3'"
    record = stored(Alignment({WORDS: [Span("3", 1.5, 2.0)]}, 0.2, reason, end=4))
    assert record.mismatches == (Mismatch(UNWRITTEN, 0.0, 1.2), Mismatch(UNWRITTEN, 2.5, 4.0))
    assert record.reason.endswith("; it fits poorly; estimated times for '3'")
    assert "unexplained" not in record.reason
    assert stored(record) == record


def test_a_draft_that_an_earlier_release_called_ok_is_doubtful_and_keeps_its_rank():
    sure, unsure = (stored(Alignment({WORDS: [Span("a", 0, 1)]}, confidence), "transcribe") for confidence in (1, 0.8))
    assert (sure.status, sure.reason, sure.confidence, unsure.confidence) == ("doubtful", DRAFT, 0.499, 0.4)
    assert stored(sure, "transcribe") == sure
    assert stored(replace(sure, reason=""), "segment").status == "ok"


def test_exports_mark_unsaid_words_or_leave_them_out(interview, tmp_path):
    kinds = "eaf", "srt", "vtt", "csv", "json", "units", "clips", "dictionary"
    out = tmp_path / "exported"
    assert "4 unsaid words" in run("export", interview.out, "-o", out, *(f"--to={kind}" for kind in kinds)).stdout
    unsaid = ["zebra", "Quartz", "jukebox", "Xylophone"]
    assert [row["word"] for row in table(out / "words.csv") if row["unsaid"] == "true"] == unsaid
    utterances = json.loads((out / "words.json").read_text())
    assert [word["label"] for one in utterances for word in one["words"] if word["unsaid"]] == unsaid
    assert [len(one["unwritten"]) for one in utterances] == [1, 0, 0, 0]
    tiers = tiers_of(out / "talk.eaf")
    assert [span.label for span in tiers["ANA - mismatches"]] == [
        "[unsaid: zebra]",
        "[unwritten]",
        "[unsaid: Xylophone]",
    ]

    assert "ANA: The ferry leaves the harbour" in (out / "talk.srt").read_text()
    clips = sorted(path.name for path in out.glob("clips/*ANA*/*.wav"))
    assert clips[1:3] == ["002_ferry.wav", "004_leaves.wav"]
    texts = [(out / name).read_text() for name in ("talk.srt", "talk.vtt", "units.csv", "dictionary/index.html")]
    everything = " ".join([*texts, *(path.name for path in out.rglob("*.wav"))]).lower()
    assert [word for word in unsaid if word.lower() in everything] == []


def test_a_subtitle_keeps_the_space_before_an_unsaid_word(talk):
    talk.align("The ferry zebra—leaves the harbour shortly after dawn.", "--also=srt")
    assert "The ferry leaves the" in (talk.out / "srt/talk.srt").read_text()


@pytest.mark.parametrize("source", ["", "words.ctm", "textgrids"])
@pytest.mark.parametrize("has_records", [True, False])
def test_no_unsaid_word_is_cut_and_the_others_are(talk, source, has_records):
    talk.align(LOOSE)
    if not has_records:
        (talk.out / "alignment.json").unlink()
    words, result = cut(talk, "--times", talk.out / source)
    assert words == SAID
    assert "1 unsaid word left out" in result.stdout
    assert "its times have" not in result.stderr
    dataset = talk.out.parent / "dataset"
    assert rows(dataset / "skipped.csv")["talk"]["reason"] == "1 unsaid word left out: 'zebra'"
    figures = json.loads((dataset / "statistics.json").read_text())["segments"]
    assert (figures["unsaid_words"], figures["doubtful_words"], figures["one_letter_words"]) == (1, 6, 0)
    first = load_dataset(dataset).words[2]
    assert first["length"] == pytest.approx(100 * (first["end"] - first["start"]), abs=1)


def test_a_line_that_is_never_said_is_no_utterance_of_the_dataset(interview):
    words, result = cut(interview, "--times", interview.out)
    assert words == SAID + text_of(IN_TURN[1]).split()
    assert "4 unsaid words left out" in result.stdout
    dataset = interview.out.parent / "dataset"
    assert (len(load_dataset(dataset)), len(rows(dataset / "skipped.csv"))) == (2, 3)
    run("report", interview.out)
    assert json.loads(run("evaluate", interview.out / "words.ctm", interview.out, "--json").stdout)["paired"] == len(
        ctm(interview.out)["talk"]
    )


@pytest.mark.parametrize("text", ["Quartz jukebox", "ANA: Quartz\nBEN: jukebox\nANA: zebra\nBEN: yak"])
def test_a_run_in_which_nothing_is_said_ends_well_and_says_so(talk, tmp_path, text):
    write(talk.corpus / "talk.txt", text)
    screen = talk.run("run", talk.corpus, "-o", tmp_path / "results", "--also=srt", "--also=eaf", "--strict").stdout
    assert "Word segments: none, as every word is unsaid" in screen
    assert (tmp_path / "results/run/aligned/srt/talk.srt").read_text() == ""
    assert not any(record.units for record in StoredAlignment(tmp_path / "results/run/aligned").utterances())


@pytest.mark.parametrize("suffix", [".TextGrid", ".eaf"])
def test_a_result_that_is_read_as_a_corpus_has_no_speaker_of_mismatches(talk, tmp_path, suffix):
    talk.align(LOOSE.replace("zebra", "ze]bra"), "--also=eaf")
    (talk.corpus / "talk.txt").unlink()
    shutil.copy(next(talk.out.rglob(f"talk{suffix}")), talk.corpus)
    assert cut(talk)[0] == SAID

    talk.out = tmp_path / "again"
    talk.align(None, "--also=eaf")
    names = [tier.name for tier in read_tiers(talk.out / "textgrids/talk.TextGrid", "utf-8")]
    assert [name for name in names if "mismatches" in name] == ["mismatches"]


def test_closing_the_pause_between_two_utterances_stretches_no_unsaid_word(tmp_path):
    talk = Talk(tmp_path, [FIRST])
    talk.truth[2] = replace(talk.truth[2], start=round(talk.truth[2].start + 0.02, 3))
    join, end = talk.truth[1].end + 0.01, talk.extents[-1][1]
    spans = [Span("The ferry zebra", 0, join), Span("leaves the harbour shortly after dawn.", join, end)]
    write(talk.corpus / "talk.TextGrid", format_textgrid([Tier("Ana", spans)], end))
    talk.align()
    assert ctm(talk.out)["talk"][2].lasts_a_millisecond
