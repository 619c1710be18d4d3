"""Compares an exported ELAN file with the note in its header, to find the lines that a person has changed or checked.

Lines are known by their text and their place, since splitting or merging annotations in ELAN gives them new ids.
"""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from rapidfuzz.distance import Levenshtein

from segtrain.annotation.elan import TYPE_PREFIX
from segtrain.annotation.export_notes import (
    UTTERANCES,
    Digest,
    ExportedLine,
    ExportedSpeaker,
    ExportNote,
    are_joined,
    edges_in,
    is_check_tier,
    tokens_in,
)
from segtrain.annotation.pauses import word_key
from segtrain.annotation.tiers.files import AnnotationFile
from segtrain.annotation.tracks import shifted, words_between
from segtrain.base.alignment import WORDS
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import inner_id
from segtrain.base.records import Span, Tier, Utterance
from segtrain.corpus.reviewed_lines import Review, ReviewedLine

_SAME_SECONDS = 0.002


def lines_in(annotation: AnnotationFile, note: ExportNote, recording: Utterance) -> list[ReviewedLine]:
    """The lines that the file has now, and without text those that were removed. `recording` gives its id and audio."""
    return list(_Comparison(annotation, note, recording).lines())


class _Comparison:
    def __init__(self, annotation: AnnotationFile, note: ExportNote, recording: Utterance) -> None:
        self._annotation = annotation
        self._recording = recording
        self._shift = annotation.shift(recording.audio)
        self._check_tiers = [tier for tier in annotation.tiers if is_check_tier(tier.name)]
        self._speakers = [(speaker, self._text_tier(speaker)) for speaker in note.speakers]
        self._speakers += self._new_speakers(note)
        self._moved: dict[Digest, tuple[ExportedSpeaker, ExportedLine]] = {}
        """By their text, the lines that no longer begin where they did. They may be elsewhere, or on another tier."""
        for speaker, tier in self._speakers:
            starts = {round(span.start, 3) for span in tier.spans}
            self._moved |= {line.text: (speaker, line) for line in speaker.lines if line.start not in starts}

    def _own_tiers(self, kind: str) -> list[Tier]:
        return [tier for tier in self._annotation.tiers if tier.linguistic_type.startswith(TYPE_PREFIX + kind)]

    def _text_tier(self, speaker: ExportedSpeaker) -> Tier:
        """Where the export added words alone, the lines stand where they did, and have no text of their own."""
        if not speaker.text_tier:
            return Tier("", [Span("", line.start, line.end) for line in speaker.lines], participant=speaker.name)
        parents = [tier.parent for tier in self._annotation.tiers if tier.name == speaker.word_tier]
        of_speaker = [tier.name for tier in self._own_tiers(UTTERANCES) if tier.participant == speaker.name]
        for name in (speaker.text_tier, *parents, *of_speaker):  # The user may have renamed it.
            for tier in self._annotation.tiers:
                if tier.name == name:
                    return replace(tier, spans=_labelled(tier.spans))
        cause = f"it has no tier {speaker.text_tier!r} any more"
        raise SegtrainError(f"{self._annotation.path}: {cause}; give the tier its name back, or move the file away")

    def _new_speakers(self, note: ExportNote) -> list[tuple[ExportedSpeaker, Tier]]:
        """A tier that the user has added needs a participant of its own, or it could be a translation."""
        known = {"", *(tier.participant for _, tier in self._speakers)}
        added = [tier for tier in self._own_tiers(UTTERANCES) if tier.participant not in known]
        channels = {speaker.channel for speaker in note.speakers}
        blank = replace(note.speakers[0], word_tier="", channel=None if len(channels) > 1 else channels.pop(), lines=[])
        return [(replace(blank, name=tier.participant), replace(tier, spans=_labelled(tier.spans))) for tier in added]

    def lines(self) -> Iterator[ReviewedLine]:
        texts = {Digest.of(span.label.split()) for _, tier in self._speakers for span in tier.spans}
        for speaker, tier in self._speakers:
            word_tiers = self._word_tiers(speaker, tier)
            remaining: set[ExportedLine] = set()
            for span in tier.spans:
                exported = _overlapping(speaker.lines, span)
                remaining.update(exported)
                words = [words_between(one, span.start, span.end) for one in word_tiers]
                yield self._line(speaker, tier, span, exported, words)
            for line in speaker.lines:
                if line not in remaining and line.text not in texts:
                    emptied = self._utterance(speaker, speaker.name, line.id, Span("", line.start, line.end), [])
                    yield ReviewedLine(emptied, Review.IN_ELAN, speaker.is_draft, speaker.name, line.words.length)

    def _word_tiers(self, speaker: ExportedSpeaker, text_tier: Tier) -> list[list[Span]]:
        """The words of this export, and then those of later ones."""
        own = self._own_tiers(WORDS)
        below = [tier for tier in own if tier.parent and tier.parent in (text_tier.name, text_tier.parent)]
        named = [tier for tier in own if tier.name == speaker.word_tier]
        later = below[below.index(named[0]) + 1 :] if named and named[0] in below else []
        return [_labelled(tier.spans) for tier in (named + later or below)] or [[]]

    def _line(
        self, speaker: ExportedSpeaker, tier: Tier, span: Span, exported: list[ExportedLine], words: list[list[Span]]
    ) -> ReviewedLine:
        tokens = span.label.split()
        first_speaker = speaker
        same = [line for line in exported if line.text == Digest.of(tokens)]
        if not same and Digest.of(tokens) in self._moved:
            first_speaker, moved = self._moved[Digest.of(tokens)]
            same = [moved]
        exported = same[:1] or exported
        is_retyped = bool(tokens) and not are_joined((line.text for line in exported), tokens)

        own_words = words[0]
        is_split = len(exported) == 1 and span.end - span.start < (exported[0].end - exported[0].start) - _SAME_SECONDS
        has_other_words = not are_joined((line.words for line in exported), tokens_in(own_words))
        # Shortening an annotation in ELAN drops the words outside it, and nobody has read the others for that.
        is_cut_short = is_split and _is_part(tokens_in(own_words), tokens)
        has_new_words = bool(own_words) and has_other_words and not is_cut_short
        was_reviewed = bool(exported) and all(line.was_reviewed for line in exported)
        if not is_retyped and own_words and not is_cut_short and (has_new_words or was_reviewed or not tokens):
            tokens = tokens_in(own_words)

        name = tier.participant or speaker.name
        has_moved_edges = bool(own_words) and not are_joined((line.edges for line in exported), edges_in(own_words))
        if is_retyped or has_new_words or not tokens:
            review = Review.IN_ELAN
        elif self._is_checked(tier, span) or (was_reviewed and not speaker.is_draft):
            review = Review.IN_ELAN if has_moved_edges else Review.CONFIRMED
        elif has_moved_edges or (first_speaker is not speaker):
            review = Review.UNREAD if speaker.is_draft else Review.IN_ELAN
        else:
            review = Review.NONE

        is_in_place = len(exported) == 1 and _is_at(span, exported[0])
        line_id = exported[0].id if is_in_place else ""
        said_tokens, said_words = _said(tokens, words)
        utterance = self._utterance(speaker, name, line_id, replace(span, label=" ".join(said_tokens)), said_words)
        first_word_count = sum(line.words.length for line in exported)
        return ReviewedLine(utterance, review, speaker.is_draft, first_speaker.name, first_word_count)

    def _is_checked(self, text_tier: Tier, span: Span) -> bool:
        """Any annotation over its middle counts, even an empty one. A tier without a participant is everybody's."""
        speakers = {tier.participant for _, tier in self._speakers} - {text_tier.participant, ""}
        for tier in (tier for tier in self._check_tiers if tier.participant not in speakers):
            following = bisect.bisect(tier.spans, span.middle, key=attrgetter("start"))
            if following and span.middle <= tier.spans[following - 1].end:
                return True
        return False

    def _utterance(self, speaker: ExportedSpeaker, name: str, line_id: str, span: Span, words: list[Span]) -> Utterance:
        """On the audio's clock."""
        start = max(0, round(span.start + self._shift, 3))
        return replace(
            self._recording,
            id=line_id or inner_id(self._recording.recording, name, start),
            text=span.label,
            speaker=name,
            start=start,
            end=round(span.end + self._shift, 3),
            words=tuple(shifted(words, self._shift)),
            channel=speaker.channel,
            language=speaker.language,
        )


def _labelled(spans: Sequence[Span]) -> list[Span]:
    return [span for span in spans if span.label.strip()]


def _is_at(span: Span, line: ExportedLine) -> bool:
    return abs(span.start - line.start) < _SAME_SECONDS and abs(span.end - line.end) < _SAME_SECONDS


def _overlapping(lines: Sequence[ExportedLine], span: Span) -> list[ExportedLine]:
    """Those that share most of the shorter one's time with the span."""
    first = bisect.bisect(lines, span.start, key=attrgetter("end"))
    stop = bisect.bisect(lines, span.end, key=attrgetter("start"))
    return [
        line
        for line in lines[first:stop]
        if min(line.end, span.end) - max(line.start, span.start) > min(line.end - line.start, span.end - span.start) / 2
    ]


def _is_part(some: Sequence[str], tokens: Sequence[str]) -> bool:
    """Whether they stand in a row among the tokens, and are not all of them."""
    return len(some) < len(tokens) and f" {' '.join(some)} " in f" {' '.join(tokens)} "


def _said(tokens: list[str], words_by_export: list[list[Span]]) -> tuple[list[str], list[Span]]:
    """The tokens without those that were found unsaid, and their times if the words of some export spell them."""
    keys = list(map(word_key, tokens))
    for words in reversed(words_by_export):
        if keys == [word_key(word.label) for word in words]:
            said = [replace(word, label=token) for token, word in zip(tokens, words) if not _is_unsaid(word)]
            return [word.label for word in said], said
    words = words_by_export[-1]
    unsaid = set()
    for block in Levenshtein.opcodes([word_key(word.label) for word in words], keys):
        if block.tag == "equal":
            pairs = zip(words[block.src_start : block.src_end], range(block.dest_start, block.dest_end))
            unsaid |= {position for word, position in pairs if _is_unsaid(word)}
    return [token for position, token in enumerate(tokens) if position not in unsaid], []


def _is_unsaid(word: Span) -> bool:
    """Bare punctuation also lasts a millisecond."""
    return word.lasts_a_millisecond and bool(word_key(word.label))
