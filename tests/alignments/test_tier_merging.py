"""Two versions of a TextGrid's tiers are joined without loss, whatever each has changed."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from segtrain.alignments.history.tier_merging import merged_tiers, merged_words
from segtrain.base.records import Span, Tier

LENGTHS = st.lists(st.integers(1, 60), min_size=6, max_size=6)


def laid_out(lengths):
    ends = [sum(lengths[: number + 1]) for number in range(len(lengths))]
    return [Span(label, start, end) for label, start, end in zip("aabcad", [0, *ends], ends)]


@given(LENGTHS, LENGTHS, st.integers(0, 4), st.floats(0.01, 0.99))
def test_merging_keeps_their_edge_and_every_word_in_order(base, current, word, share):
    base, current = laid_out(base), laid_out(current)
    moved = base[word].start + share * (base[word + 1].end - base[word].start) + 1e-3
    theirs = [*base[:word], replace(base[word], end=moved), replace(base[word + 1], start=moved), *base[word + 2 :]]
    merged = merged_words(base, current, theirs)
    assert [span.label for span in merged] == list("aabcad")
    assert merged[word].end == moved
    assert [span.end for span in merged[:-1]] == [span.start for span in merged[1:]]
    assert all(span.start < span.end for span in merged)
    assert merged_words(base, current, base) == current


LETTERS = st.lists(st.tuples(st.sampled_from("aab"), st.integers(1, 3)), max_size=5)
LINE_VERSIONS = st.lists(st.tuples(LETTERS, LETTERS, st.sampled_from(["Ana", "Bo"])), min_size=2, max_size=4)


def letter_tiers(lines):
    """Each line has 20 s of its own."""
    spans = {"Ana": [], "Bo": []}
    for number, (letters, speaker) in enumerate(lines):
        time = 20 * number
        for label, length in letters:
            spans[speaker].append(Span(label, time, time := time + length))
    return [Tier(f"{speaker} - letters", own) for speaker, own in spans.items()]


@given(LINE_VERSIONS, LETTERS)
def test_lines_that_only_one_version_has_changed_are_merged_as_they_are(lines, typed):
    """Their line is the last, and a line that nobody has changed stands before it."""
    ending = [([("c", 1)], "Ana"), ([("a", 2), ("b", 2)], "Ana")]
    base = [(old, "Ana") for old, _, _ in lines]
    current = [(new, speaker) for _, new, speaker in lines]
    theirs = [ending[0], (typed, "Ana")]
    merged = merged_tiers(*map(letter_tiers, (base + ending, current + ending, base + theirs)))
    labelled = [replace(tier, spans=[span for span in tier.spans if span.label]) for tier in merged]
    assert labelled == letter_tiers(current + theirs)
