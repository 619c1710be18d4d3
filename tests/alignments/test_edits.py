"""Edits of a recording with several utterances, while the corpus changes too."""

import unicodedata
from dataclasses import replace

import pytest

from segtrain import load_dataset
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.records import Span, Tier
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
    REFERENCE,
    ctm,
    edit_tier,
    joined,
    move_end,
    run,
    text_of,
    tiers_of,
    write,
    write_wave,
)

SAMPLES, EXTENTS, _ = joined(NAMES[:3])
SECONDS = EXTENTS[-1][1]
SPANS = [Span(text_of(name), *extent) for name, extent in zip(NAMES, EXTENTS)]


class Talk:
    def __init__(self, folder, aligner):
        self.corpus = folder / "corpus"
        self.out = folder / "out"
        self.dataset = folder / "dataset"
        self.grid = self.out / "textgrids/talk.TextGrid"
        self.aligner = aligner
        write_wave(self.corpus / "talk.wav", SAMPLES)

    def align(self, *tiers):
        write(self.corpus / "talk.TextGrid", format_textgrid(tiers, SECONDS))
        return run("align", self.corpus, "--model", self.aligner, "-o", self.out)

    def cut(self):
        self.warnings = run("prep", self.corpus, "-o", self.dataset, "--times", self.out).stderr
        return list(load_dataset(self.dataset).words)


@pytest.fixture
def talk(aligner, tmp_path):
    return Talk(tmp_path, aligner)


def test_a_word_that_is_moved_past_its_utterance_is_cut_whole(talk, tmp_path):
    talk.align(Tier("Ana", SPANS[1:2]))
    start = SPANS[1].start - 0.2
    edit_tier(talk.grid, "words", lambda spans: [replace(spans[0], start=start), *spans[1:], Span("far", 7.5, 7.9)])
    first, *_, far = talk.cut()
    assert (first["length"], far["length"]) == pytest.approx((100 * (first["end"] - start), 40), abs=1)

    # Times from elsewhere do not move an utterance's edges.
    early = write(tmp_path / "early.ctm", f"talk 1 {start} 0.6 The\n")
    assert (
        "only as far as the utterance reaches: The"
        in run("prep", talk.corpus, "-o", talk.dataset, "--times", early).stderr
    )


def test_joining_an_edited_utterance_with_its_neighbour_loses_no_word(talk):
    talk.align(Tier("Ana", SPANS))
    move_end(talk.grid)
    before = tiers_of(talk.grid)["words"]
    both = Span(f"{SPANS[0].label} {SPANS[1].label}", SPANS[0].start, SPANS[1].end)
    assert "your edited ones stay" in talk.align(Tier("Ana", [both, SPANS[2]])).stderr
    assert tiers_of(talk.grid)["words"] == before
    assert len(ctm(talk.out)["talk"]) == len(before) == len(talk.cut())


def test_an_edit_follows_its_tier_to_a_new_name(talk):
    talk.align(Tier("Ana", SPANS))
    time = move_end(talk.grid)
    talk.align(Tier("Anna", SPANS))
    assert [name for name in tiers_of(talk.grid) if "words" in name] == ["words"]
    word = talk.cut()[1]
    assert (word["speaker"], word["end"]) == ("Anna", time)


def test_new_tiers_of_the_corpus_arrive_and_tiers_that_are_not_read_are_named(talk):
    talk.align(Tier("Ana", SPANS[:1]))
    write(
        talk.grid, format_textgrid([*read_tiers(talk.grid, "utf-8"), Tier("Cy - words", [Span("hm", 5, 6)])], SECONDS)
    )
    talk.cut()
    assert "the tier 'Cy - words'" in talk.warnings
    warnings = talk.align(Tier("Ana", SPANS[:2]), Tier("Bo", SPANS[2:])).stderr
    assert "its copy differs: 'Ana' in" in warnings
    assert {"Bo", "Bo - words", "Cy - words"} <= tiers_of(talk.grid).keys()


def test_an_edit_counts_when_its_name_comes_back_in_another_unicode_form(aligner, tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "José") for form in ("NFC", "NFD"))
    audio = write_wave(tmp_path / f"corpus/{decomposed}.wav")
    write(tmp_path / f"corpus/{composed}.lab", text_of())
    command = "align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out"
    run(*command)
    textgrids = tmp_path / "out/textgrids"
    time = move_end((textgrids / f"{decomposed}.TextGrid").rename(textgrids / f"{composed}.TextGrid"))
    for _ in range(2):
        run(*command)
        assert (ctm(tmp_path / "out")[composed][1].end, len(list(textgrids.iterdir()))) == (time, 1)
        audio = audio.rename(audio.with_stem(composed))


def test_align_says_what_it_removes_and_where_a_renamed_recordings_edits_are(corpus, aligner, tmp_path):
    command = "align", corpus, "--model", aligner, "-o", tmp_path / "out"
    run(*command, "--also=csv")
    edited = tmp_path / f"out/textgrids/{FIRST}.TextGrid"
    time = move_end(edited)
    for path in corpus.glob(f"{FIRST}.*"):
        path.rename(corpus / f"renamed{path.suffix}")
    (corpus / f"{NAMES[1]}.wav").unlink()
    result = run(*command)
    assert f"Removed: the times of {NAMES[1]}" in result.stdout
    assert "Removed: what --also csv wrote" in result.stdout
    edited.replace(result.stderr.partition("move it to ")[2].splitlines()[0])
    run(*command)
    assert ctm(tmp_path / "out")["renamed"][1].end == time


def test_a_status_counts_however_a_spreadsheet_saved_it(talk):
    talk.align(Tier("Ana", SPANS))
    table = talk.out / "utterances.csv"
    write(table, table.read_text().replace(",", ";").replace(";ok;", ";Bad;", 1), "utf-8-sig")
    assert {word["utterance"] for word in talk.cut() if word["doubtful"]} == {"talk_Ana_00000000"}


def test_an_edit_that_overrules_a_correction_is_named(dataset, quick_run):
    move_end(quick_run / f"aligned/textgrids/{FIRST}.TextGrid", seconds=-0.001)
    result = run("train", dataset, "-o", quick_run, "--overwrite", "--corrected", REFERENCE, *QUICK)
    assert f"differ from the corrected times of {FIRST}, and stay" in result.stderr
