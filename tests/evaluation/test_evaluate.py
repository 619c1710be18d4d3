"""Scoring times against references that are partial, spelt otherwise, or of letters and phones."""

import itertools
import json
import random
import tracemalloc
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.alignments.records import AlignmentManifest, encode_record
from segtrain.annotation.line_formats import format_ctm
from segtrain.base.alignment import Alignment
from segtrain.base.records import Span
from segtrain.base.settings import TextSettings
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.manifests import to_manifest
from segtrain.evaluation.pairing import pair_units, pair_words
from segtrain.text.pronunciation import Pronouncer
from tests.helpers import refusal, run, write
from tests.reading import grid, touching

UNITS = ("--level", "units")


def spans(text, start=0, step=0.5):
    return [Span(*span) for span in touching(text, start, step)]


def late(words, seconds):
    return [replace(word, start=word.start + seconds, end=word.end + seconds) for word in words]


def pairs(reference, hypothesis, **options):
    return pair_words(reference, hypothesis, Pronouncer(TextSettings()), **options).pairs


def ctm_file(path, **recordings):
    return write(path, "".join(format_ctm(name, words) for name, words in recordings.items()))


def files(folder, reference, hypothesis):
    return ctm_file(folder / "r.ctm", a=reference), ctm_file(folder / "h.ctm", a=hypothesis)


def scores(*arguments):
    return json.loads(run("evaluate", *arguments, "--json").stdout)


def story(count):
    """Words with Zipf's frequencies, as in real text."""
    ranks = range(1, 3000)
    chosen = random.Random(0).choices(ranks, [1 / rank for rank in ranks], k=count)
    return spans(" ".join(f"w{rank}" for rank in chosen), step=0.36)


def test_unpaired_words_are_misses_and_are_counted_on_both_sides(tmp_path):
    reference = write(tmp_path / "r.ctm", "a 1 0 1 x\na 1 1 1 y\nb 1 0 1 z\nb 1 1 1 z\n")
    hypothesis = write(tmp_path / "h.ctm", "a 1 1.05 1.15 y\na 1 0.01 1.04 x\na 1 3 1 uh\nc 1 0 1 z\nc 1 1 1 z\n")
    expected = {
        "coverage": 50, "mean_ms": 77.5, "median_ms": 50, "within_20ms": 12.5, "within_50ms": 37.5,
        "within_100ms": 37.5, "paired": 2, "unpaired_reference": 2, "unpaired_hypothesis": 3,
    }  # fmt: skip
    assert scores(reference, hypothesis).items() >= expected.items()
    screen = run("evaluate", reference, hypothesis).stdout
    assert screen.startswith("Only 50.0% of the reference's words were paired")
    assert "2 words of the reference, 3 of the hypothesis" in screen


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("один два три", "odin dva tri", [(0, 0), (1, 1), (2, 2)]),
        ("a b", "b a", [(0, 0), (1, 1)]),
        ("a b c", "x a b", [(0, 1), (1, 2)]),
        ("a b c", "a uh b c", [(0, 0), (1, 2), (2, 3)]),
        ("a b c", "a c", [(0, 0), (2, 1)]),
        ("a 2 c", "a two c uh", [(0, 0), (1, 1), (2, 2)]),
        ("a colour c", "a uh color c", [(0, 0), (1, 2), (2, 3)]),
        ("a colour c", "a color uh c", [(0, 0), (1, 1), (2, 3)]),
        ("a cat c", "a big dog c", [(0, 0), (2, 3)]),
        (unicodedata.normalize("NFD", "«É», ß"), "uh é uh SS", [(0, 1), (1, 3)]),
    ],
)
def test_which_words_pair(reference, hypothesis, expected):
    assert pairs(spans(reference), spans(hypothesis)) == expected


def test_pairs_with_other_labels_are_named(tmp_path):
    screen = run("evaluate", *files(tmp_path, spans("The cat um sat"), spans("the black cat sat"))).stdout
    assert "Paired with another label: 2 words ('cat' with 'black' in" in screen


def test_an_underscore_among_phones_is_a_pause_and_a_schwa_is_not(tmp_path):
    paths = files(tmp_path, spans("_ b @ _"), spans("b @", start=0.5))
    found = scores(*paths, "--level", "units")
    assert (found["coverage"], found["paired"], found["mean_ms"]) == (100, 2, 0)
    screen = run("evaluate", *paths, "--level", "units")
    assert "2 of them left out as pauses (_)" in screen.output


def test_bare_punctuation_is_left_out_and_named(tmp_path):
    paths = files(tmp_path, spans("один ! два"), spans("odin dva"))
    assert scores(*paths)["coverage"] == 100
    assert "1 label of bare punctuation" in run("evaluate", *paths).stdout


def test_a_recording_labelled_only_with_marks_cannot_drop_out_of_the_coverage(tmp_path):
    reference = ctm_file(tmp_path / "r.ctm", a=spans("- -"), b=spans("- -"))
    assert scores(reference, ctm_file(tmp_path / "h.ctm", a=spans("x y"), b=spans("x y z")))["coverage"] == 50


def test_time_chooses_among_occurrences():
    said = spans("the cat saw the dog and the cat saw the bird")
    assert pairs([said[6]], said) == [(0, 6)]
    assert pairs(said[6:9], said) == [(0, 6), (1, 7), (2, 8)]
    assert pairs([said[3], said[7]], said) == [(0, 3), (1, 7)]
    stutter = spans("a no no no b")
    assert pairs(stutter[:2] + stutter[3:], stutter) == [(0, 0), (1, 1), (2, 3), (3, 4)]


def test_a_phrase_does_not_reach_across_untimed_words():
    said = spans("the cat the cat")
    assert pairs([said[0], said[3]], said) == [(0, 0), (1, 3)]


def test_a_nearer_occurrence_does_not_hide_a_late_phrase():
    said = spans("the big the cat sat down")
    assert pairs(said[2:5], late(said, 1)) == [(0, 2), (1, 3), (2, 4)]


def test_a_word_that_is_not_there_is_not_sought_minutes_away():
    said = spans("a color b") + spans("c colour d", 300)
    assert pairs(spans("colour", 0.5), said) == [(0, 1)]
    assert pairs(spans("d", 0.5), said) == []


def test_a_gross_error_between_paired_words_stays_in_the_mean():
    said = spans("a b") + spans("c", 100) + spans("d e", 200)
    assert pairs(said, spans("uh a b c", -0.5) + said[3:]) == [(at, at + 1) for at in range(5)]


@given(st.lists(st.tuples(st.sampled_from(["the", "a", "cat"]), st.booleans(), st.floats(-0.03, 0.03)), max_size=40))
def test_any_part_of_a_recording_pairs_with_its_own_words(drawn):
    said = spans(" ".join(label for label, _, _ in drawn), step=2)
    timed = [at for at, (_, is_timed, _) in enumerate(drawn) if is_timed]
    reference = [late([said[at]], drawn[at][2])[0] for at in timed]
    assert pairs(reference, said) == list(enumerate(timed))


@pytest.mark.parametrize(
    ("timed", "seconds"),
    [(range(1, 2000), 300), (range(1200, 1500), 2), (range(5, 2000, 250), 0.1)],
    ids=["all, minutes late", "one stretch", "a few words"],
)
def test_a_narrow_band_finds_the_words_by_their_labels_or_their_times(timed, seconds):
    said = story(2000)
    assert pairs([said[at] for at in timed], late(said, seconds), most_cells=0) == list(enumerate(timed))


def test_memory_does_not_grow_with_the_square_of_the_length():
    said = story(4000)
    tracemalloc.start()
    paired = pairs(said[1:], said, most_cells=0)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(paired) == 3999
    assert peak_bytes < 4000**2 / 3


def test_errors_are_split_by_the_references_pauses(tmp_path):
    reference = [Span("a", 1, 2), Span("b", 2.01, 3), Span("c", 3.02, 4)]
    hypothesis = [Span("a", 0.97, 2.02), Span("b", 2.02, 3.1), Span("c", 3.1, 4.05)]
    paths = files(tmp_path, reference, hypothesis)
    split = scores(*paths)
    assert split["joins"] == {"count": 2, "mean_ms": 15, "mean_signed_ms": 15, "within_20ms": 100}
    assert split["starts_after_pause"] == {"count": 2, "mean_ms": 55, "mean_signed_ms": 25, "within_20ms": 0}
    assert split["ends_before_pause"] == {"count": 2, "mean_ms": 75, "mean_signed_ms": 75, "within_20ms": 0}
    assert split["unclassified"] == {"count": 0, "mean_ms": None, "mean_signed_ms": None, "within_20ms": None}
    assert "starts after a pause  mean 55.0 ms, signed +25.0 ms" in run("evaluate", *paths).stdout


def test_untimed_speech_is_not_a_pause(tmp_path):
    said = spans("a b c") + spans("d e", 3)
    split = scores(*files(tmp_path, said[1:3], said))
    kinds = ("unclassified", "joins", "starts_after_pause", "ends_before_pause")
    assert [split[kind]["count"] for kind in kinds] == [1, 2, 0, 1]


def test_units_pair_only_by_their_labels():
    assert pair_units(spans("S I: AH0 @ p"), spans("s í ah e p")).pairs == [(0, 0), (1, 1), (2, 2), (4, 4)]


def test_boundary_f1_needs_no_labels(tmp_path):
    phones = [Span("A", 1, 2), Span("B", 2, 3), Span("sil", 3, 3.5), Span("C", 3.5, 4), Span("D", 4, 5)]
    # Outside the speech; a hit; a second cut at that junction; a hit in the pause; 30 ms off.
    edges = [0, 0.5, 1.99, 2.01, 3.2, 4.03, 5]
    letters = [Span("x", start, end) for start, end in itertools.pairwise(edges)]
    paths = files(tmp_path, phones, letters)
    expected = {"boundary_precision": 50, "boundary_recall": 66.7, "boundary_f1": 57.1, "coverage": 0, "mean_ms": None}
    assert scores(*paths, *UNITS).items() >= expected.items()
    assert "No label is in both" in run("evaluate", *paths, *UNITS).stdout


def test_units_come_from_an_alignment_folder(tmp_path):
    record = Alignment({"words": spans("cat", step=1.5), "letters": spans("c a t")}, 1, id="a", recording="a", end=2)
    manifest = AlignmentManifest(2, AlignmentCounts(ok=1, words=1), "corpus", "letters")
    write(tmp_path / "out/alignment.jsonl", encode_record(record))
    write(tmp_path / "out/alignment.json", to_manifest(manifest))
    found = scores(ctm_file(tmp_path / "r.ctm", a=spans("k a t", 0.01)), tmp_path / "out", *UNITS)
    assert (found["paired"], found["mean_ms"], found["boundary_f1"]) == (2, 10, 100)


def test_units_come_from_each_speakers_tier_or_the_one_named(tmp_path):
    hypothesis = ctm_file(tmp_path / "h.ctm", a=spans("a b c d"))
    tiers = {"words": touching("abcd", 0, 2), "Ana - phones": touching("a b", 0), "ph@Ben": touching("c d sil", 1)}
    reference = write(tmp_path / "a.TextGrid", grid(tiers | {"seg": touching("a b c", 0.1)}))
    found = scores(reference, hypothesis, *UNITS)
    assert (found["paired"], found["coverage"], found["mean_ms"]) == (4, 100, 0)
    assert scores(reference, hypothesis, *UNITS, "--tier", "seg")["mean_ms"] == 100


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("heard.txt", "a one two\n", "it holds transcripts"),
        ("words.ctm", "a 1 0 1 one\n", "it holds words"),
        ("a.TextGrid", grid({"words": touching("one two", 0)}), "no tier of letters or phones among 'words'"),
        ("a.TextGrid", grid({"phones": touching("a", 0), "letters": touching("a", 0)}), "name the one to score"),
        ("h.ctm", "a 1 0 1 <sil>\n", "no timed units"),
        ("h.ctm", "b 1 0 1 x\n", "none of its ids"),
    ],
    ids=["transcripts", "words", "no tier", "two tiers", "only pauses", "other ids"],
)
def test_what_has_no_units_to_score_is_refused(name, content, cause, tmp_path):
    reference = ctm_file(tmp_path / "r.ctm", a=spans("a b"))
    line = refusal("evaluate", reference, write(tmp_path / name, content), *UNITS)
    assert name in line
    assert cause in line


def test_the_wrong_level_and_an_unused_tier_are_named(tmp_path):
    paths = files(tmp_path, spans("one two"), spans("w a n t u"))
    assert "--level units" in refusal("evaluate", *paths)
    warnings = run("evaluate", *paths, *UNITS, "--tier", "seg").stderr
    assert "r.ctm: its labels look like words" in warnings
    assert "--tier seg has no effect" in warnings


def test_cuts_are_scored_by_boundary_and_token_f1_whatever_their_labels(tmp_path):
    def lines(name, edges):
        return "".join(f"{name} 1 {start} {end - start:.3f} x{start}\n" for start, end in itertools.pairwise(edges))

    reference = write(tmp_path / "a.ctm", lines("one", [0, 1, 2, 3, 4]) + lines("missing", [0, 1, 2]))
    found = write(tmp_path / "b.ctm", lines("one", [0.3, 1.01, 1.5, 2.03, 3, 4, 5]) + lines("extra", [0, 1]))
    strict = run("evaluate", reference, found, "--cuts", "--json")
    assert json.loads(strict.stdout) == {"precision": 50.0, "recall": 50.0, "boundary_f1": 50.0, "token_f1": 33.3}
    assert "missing from the hypothesis" in strict.stderr
    screen = run("evaluate", reference, found, "--cuts", "--tolerance", 40).stdout
    assert "Boundary F1 at 40 ms: 75.0%" in screen
    assert "Token F1: 50.0%" in screen
    assert "--cuts" in run("evaluate", reference, found, "--tolerance", 40, status=2).stderr
