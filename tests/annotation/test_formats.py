import math
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain import SegtrainError
from segtrain.annotation.elan import parse_elan
from segtrain.annotation.line_formats import format_ctm, parse_ctm, parse_keyed, parse_timit
from segtrain.annotation.textgrid import format_textgrid, parse_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.ids import comparable_id
from segtrain.base.records import Span, Tier
from segtrain.base.settings_files import _yaml_entries
from segtrain.base.storage.tables import parse_table
from segtrain.recognizer.ngrams import parse_arpa
from segtrain.text.lexicon import parse_lexicon
from tests.helpers import ROOT, write

SHORT_TEXTGRID = '''File type = "ooTextFile"
Object class = "TextGrid"

-0.5 2 <exists> 3 ! a comment with 7 in it
"IntervalTier" "a" -0.5 2 3
-0.5 6.25e-05 "say ""hi"" [1]
! twice"
1 1 "nothing"
0.9 2 "overlap"
"TextTier" "a" 0 2 1 1.5 "H*"
"IntervalTier" "a" 0 2 1 0 2 "é"'''
ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="100"/><TIME_SLOT TIME_SLOT_ID="b"/>
<TIME_SLOT TIME_SLOT_ID="c" TIME_VALUE="900"/>
</TIME_ORDER><TIER TIER_ID="Ana">
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="1" TIME_SLOT_REF1="a" TIME_SLOT_REF2="b">
<ANNOTATION_VALUE>one &amp; two</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="English" PARENT_REF="Ana"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="2" ANNOTATION_REF="1">
<ANNOTATION_VALUE>a gloss</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
ARPA = "\\data\\\nngram 1=2\n\n\\1-grams:\n-1\tA\t-0.5\n-2\tb\n\\2-grams:\n-0.25\tb A\n\\end\\\n"
LEXICON = ";;; title\nREAD  R EH1 D\nREAD(2)  R IY1 D # verb\nöl\t0.99\t0.1\t1\t1.0\t2 l\nöl\t1\t9\n<unk>\tspn\n"

PARSERS = [
    (parse_textgrid, SHORT_TEXTGRID),
    (parse_textgrid, format_textgrid([Tier("words", [Span("a", 0, 1)])], 2)),
    (parse_elan, ELAN),
    (parse_arpa, ARPA),
    (parse_lexicon, LEXICON),
    (parse_ctm, ";; title\na 1 0.5 0.25 word 0.9\n"),
    (parse_keyed, "a one two\nb three\n"),
    (lambda text, name: parse_timit(text, name, 16_000), "0 400 she\n400 900 had\n"),
    (lambda text, name: list(parse_table(text, name)), 'Title\naudio,text\na.wav,"b, c"\n'),
    (lambda text, name: _yaml_entries(text, name, ROOT), "train:\n  epochs: 3\ntext: {units: [a, b], lexicon: x}\n"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_awkward_short_textgrid_is_read_whole(encoding, tmp_path):
    path = write(tmp_path / "a.TextGrid", SHORT_TEXTGRID.replace("\n", "\r\n"), encoding)
    assert read_tiers(path, "utf-8") == [
        Tier("a", [Span('say "hi" [1]\n! twice', -0.5, 6.25e-5), Span("nothing", 1, 1), Span("overlap", 0.9, 2)]),
        Tier("a", [Span("H*", 1.5, 1.5)], points=True),
        Tier("a", [Span("é", 0, 2)]),
    ]


def test_a_cut_textgrid_names_the_line():
    with pytest.raises(SegtrainError, match="a:9: expected a quoted text"):
        parse_textgrid(SHORT_TEXTGRID.partition('"overlap"')[0], "a")


def test_elan_tiers_take_their_parents_times():
    expected = [
        Tier("Ana", [Span("one & two", 0.1, 0.5)]),
        Tier("English", [Span("a gloss", 0.1, 0.5)], dependent=True, parent="Ana"),
    ]
    assert parse_elan(ELAN, "a").tiers == expected
    with pytest.raises(SegtrainError, match="DOCTYPE"):
        parse_elan('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "a")


def test_lexicons_of_both_kinds():
    assert parse_lexicon(LEXICON, "a") == {"read": ["R EH1 D", "R IY1 D"], "öl": ["2 l", "9"]}


def test_arpa_backs_off():
    model = parse_arpa(ARPA, "a")
    assert [model.score(("b",), "a"), model.score(("a",), "b")] == pytest.approx(
        [-0.25 * math.log(10), -2.5 * math.log(10)]
    )


@pytest.mark.parametrize(("parse", "sample"), PARSERS)
@given(
    st.floats(0, 1),
    st.integers(0, 20),
    st.text(max_size=8) | st.sampled_from(['"', "1e999", "nan", "\n", "-", "[", "~x"]),
)
def test_a_parser_gives_data_or_a_clear_error(parse, sample, where, removed, inserted):
    at = int(where * len(sample))
    try:
        assert parse(sample[:at] + inserted + sample[at + removed :], "name") is not None
    except SegtrainError as error:
        assert str(error).startswith("name")


def spans(labels):
    def build(parts):
        time, built = 0, []
        for gap, size, label in parts:
            built.append(Span(label, (time + gap) / 1000, (time + gap + size) / 1000, 0.5))
            time += gap + size
        return built

    return st.lists(st.tuples(st.integers(0, 900), st.integers(1, 900), labels), min_size=1, max_size=6).map(build)


@given(st.text(), spans(st.text(min_size=1)), st.floats(0, 1))
def test_a_written_textgrid_reads_back_equal_and_tiles_the_recording(name, words, spare):
    seconds = words[-1].end + spare
    (tier,) = parse_textgrid(format_textgrid([Tier(name, words)], seconds), "a").tiers
    assert tier.name == name
    assert [span for span in tier.spans if span.label] == [Span(word.label, word.start, word.end) for word in words]
    assert [0, *(span.end for span in tier.spans)] == [*(span.start for span in tier.spans), seconds]


@given(st.text(min_size=1), spans(st.text(min_size=1).filter(lambda word: word.split() == [word])))
def test_a_written_ctm_reads_back_equal(name, words):
    assert parse_ctm(format_ctm(name, words), "a") == {comparable_id(name): words}


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_praat_opens_what_is_written(tmp_path):
    tiers = [
        Tier("words", [Span('"é"', 0, 0.5), Span("last", 0.7, 1.2345625)]),
        *parse_textgrid(SHORT_TEXTGRID, "a").tiers,
    ]
    write(tmp_path / "a.TextGrid", format_textgrid(tiers, 1.2345625))
    script = 'Read from file: "a.TextGrid"\nn = Get number of tiers\na$ = Get label of interval: 1, 3\n'
    script += 'last = Get end time of interval: 1, 3\nwriteInfoLine: n, " ", a$, " ", last\n'
    command = ["praat", "--no-pref-files", "--run", write(tmp_path / "check.praat", script)]
    assert subprocess.check_output(command, text=True).split() == ["4", "last", "1.2345625"]
