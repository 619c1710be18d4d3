"""What a user has changed in an alignment folder's CTM file."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from segtrain.alignments import layout
from segtrain.alignments.edits.in_textgrid import as_edit_of, edited_spans, with_edited_spans
from segtrain.alignments.history.tier_merging import merged_words
from segtrain.alignments.history.versions import Entry, History, Origin
from segtrain.annotation.line_formats import format_ctm, parse_ctm
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.records import Span

_DECIMALS = 3


def in_one_field(label: str) -> str:
    """A label as a CTM file can hold it. A user may have merged words, and a space would end the field."""
    return label.replace(" ", "_")


def _as_listed(words: Iterable[Span]) -> list[Span]:
    fitting = [replace(word, label=in_one_field(word.label)) for word in words]
    return parse_ctm(format_ctm("id", fitting), "").get("id", [])


def _words_in(listed: Sequence[Span], records: Sequence[Alignment]) -> list[list[Span]]:
    """For each record, its own words if they are listed as they are, and otherwise those that are listed."""
    labels = {in_one_field(word.label): word.label for record in records for word in record.words}
    shares = edited_spans(records, attrgetter("words"), listed, _as_listed)
    return [[replace(word, label=labels.get(word.label, word.label)) for word in share] for share in shares]


def lists_just(listed: Sequence[Span], records: Sequence[Alignment]) -> bool:
    """Whether the CTM file lists exactly these records' words."""
    return _words_in(listed, records) == [record.words for record in records]


def with_ctm_edits(
    records: Sequence[Alignment], listed: Sequence[Span], history: History
) -> tuple[list[Alignment], bool, bool]:
    """Adds the CTM file's edits to one recording's records, which already have the TextGrid's.

    The file may be older than those, or than the model's times. So only what differs from the version that it was made
    from is an edit. Also returns whether an edit in the TextGrid has overruled one, and whether the file is an older
    copy, which lacks an edit that it had listed.
    """
    entries = [(word.start, word.end, word.label) for word in listed]
    differences = list(history.differences(_facts(WORDS, entries), _facts))
    source = history.last_saved_by(Origin.CTM, min(reversed(history.written), key=differences.__getitem__))
    word_tiers = [tier for tier in history.tiers_at(source) if layout.kind_of_tier(tier.name) == WORDS]
    of_source = _as_listed(span for tier in word_tiers for span in tier.spans if span.label.strip())

    utterances = []
    has_conflict = lacks_edit = False
    shares = zip(_words_in(of_source, records), _words_in(listed, records))
    for record, (base, words) in zip(records, shares):
        of_model = record.unedited or record
        if _as_keys(words) in (_as_keys(base), _as_keys(record.words)):
            lacks_edit |= record.words != of_model.words and _as_keys(words) != _as_keys(record.words)
            words = record.words
        elif base != record.words and record.words != of_model.words:
            words, has_conflict = record.words, True
        elif base != record.words:
            words = merged_words(base, record.words, words)
        if words != record.words:
            record = as_edit_of(of_model, with_edited_spans(record, words, record.units))
        utterances.append(record)
    is_yet_to_be_listed = history.versions[-1].origin in (Origin.OUTSIDE, Origin.OLDER_COPY)
    return utterances, has_conflict, lacks_edit and not is_yet_to_be_listed


def _as_keys(words: Sequence[Span]) -> list[Hashable]:
    return [(word.label, round(word.start, _DECIMALS), round(word.end, _DECIMALS)) for word in words]


def _facts(tier: str, entries: Iterable[Entry]) -> Iterator[Hashable]:
    for start, end, label in entries if layout.kind_of_tier(tier) == WORDS else ():
        if label.strip():
            yield round(start, _DECIMALS), in_one_field(label)
            yield round(end, _DECIMALS)
