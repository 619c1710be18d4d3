"""Words of touching utterances share an edge, unless there is a pause."""

import itertools
from dataclasses import replace

import pytest

from segtrain.aligner.parameters import EdgeParameters
from segtrain.aligner.refinement.edges import close_join
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.textgrid import format_textgrid
from segtrain.base.alignment import Alignment
from segtrain.base.records import Span, Tier
from tests.helpers import FIRST, RATE, REFERENCE, ctm, run, samples_of, write, write_wave


def one_word(start, end):
    middle = (start + end) / 2
    return Alignment(
        {"words": [Span("ab", start, end)], "letters": [Span("a", start, middle), Span("b", middle, end)]}, 1
    )


@pytest.mark.parametrize(("end", "start", "expected"), [(0.98, 1.02, (1, 1)), (0.96, 1.02, (0.96, 1.02))])
def test_less_than_a_pause_closes_at_the_join(end, start, expected):
    earlier, later = replace(one_word(0, end), end=1.0004), replace(one_word(start, 2), start=1.0004)
    close_join(earlier, later, EdgeParameters())
    assert (earlier.words[0].end, later.words[0].start) == expected
    assert (earlier.units[-1].end, later.units[0].start) == expected


def test_a_sentence_cut_into_touching_intervals_has_no_false_pause(aligner, tmp_path):
    words = ctm(REFERENCE)[FIRST]
    seconds = len(samples_of()) / RATE
    joins = [0, *(word.start + 0.0007 for word in words[2::2]), seconds]
    texts = [" ".join(word.label for word in words[first : first + 2]) for first in range(0, len(words), 2)]
    intervals = [Span(text, start, end) for text, (start, end) in zip(texts, itertools.pairwise(joins))]
    write_wave(tmp_path / "corpus/a.wav")
    write(tmp_path / "corpus/a.TextGrid", format_textgrid([Tier("speech", intervals)], seconds))
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")

    records = list(StoredAlignment(tmp_path / "out").utterances())
    gaps = [later.words[0].start - earlier.words[-1].end for earlier, later in itertools.pairwise(records)]
    assert len(gaps) == 3
    assert 0 in gaps
    assert all(gap == 0 or gap >= 0.05 for gap in gaps)
