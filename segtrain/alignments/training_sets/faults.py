"""Decides whether a sentence is fit to train on.

A wrapped line may hold parts of a good and of a faulty sentence. So a line's doubt counts against all of its words only
if nothing tells which of them it is about.
"""

import re
from collections.abc import Iterator, Mapping

from segtrain.alignments.passages import Token
from segtrain.alignments.training_sets.records import Cause, Clip, Fault
from segtrain.alignments.training_sets.sounds import Sound, Sounds
from segtrain.alignments.utterance_table import is_marked_ok, users_doubt
from segtrain.base.alignment import DRAFT, Alignment, distance
from segtrain.base.formatting import first_few
from segtrain.base.mismatches import mismatch_reasons, quoted_runs
from segtrain.base.records import LEAST_SURE, UNTYPED
from segtrain.text.as_said import has_digits

_ABOUT_SINGLE_WORDS = ("unsure times for", "estimated times for")
_EDGE_SECONDS = 0.25  # Unwritten speech that is this near may be the sentence's own first or last word.
_STANDS_FOR_SPEECH = re.compile(r"\W*[\[<{(]+(unk|inaudible|unintelligible|unclear|crosstalk|\?+)\b.*", re.IGNORECASE)


class Judge:
    """Finds the faults of one recording's sentences."""

    def __init__(self, users_statuses: Mapping[str, Mapping[str, str]], takes_drafts: bool) -> None:
        """`users_statuses` has the status and reason that the user has put into the table, by the lines' ids."""
        self._statuses = users_statuses
        self._takes_drafts = takes_drafts

    def is_checked(self, line: Alignment) -> bool:
        """Whether a person vouches for it, in the editor or with an `ok` in the table."""
        return line.is_checked or (line.id in self._statuses and is_marked_ok(self._statuses[line.id]))

    def fault_of(self, clip: Clip, sounds: Sounds) -> Fault | None:
        """The first, in the order of `Cause`."""
        return next(self._faults(clip, sounds), None)

    def _faults(self, clip: Clip, sounds: Sounds) -> Iterator[Fault]:
        unchecked = [token for token in clip.tokens if not self.is_checked(token.line)]
        lines = {token.line.id: token.line for token in unchecked}.values()
        unsaid = [token for token in unchecked if not token.is_said]
        if any(token.span.label.strip() == UNTYPED for token in clip.tokens):
            yield Fault(Cause.NO_TEXT, f"{UNTYPED} stands for a word that nobody has typed")
        if not clip.words and not unsaid:
            yield Fault(Cause.NO_TEXT, "it has no word that is said")
        if not self._takes_drafts and any(DRAFT in line.reason for line in lines):
            yield Fault(Cause.DRAFT, DRAFT)
        if unsaid:
            yield Fault(Cause.UNSAID, f"not said: {_quoted(clip, unsaid)}")

        if unclear := [token for token in unchecked if _STANDS_FOR_SPEECH.fullmatch(token.span.label)]:
            yield Fault(Cause.UNWRITTEN, f"unwritten speech at {_quoted(clip, unclear)}")
        for sound in sounds.within(clip.start - _EDGE_SECONDS, clip.end + _EDGE_SECONDS):
            if sound.line is None and not self._is_checked_at(sound, clip):
                yield Fault(Cause.UNWRITTEN, f"unwritten speech from {sound.start:.1f} to {sound.end:.1f} s")

        for line in lines:
            if doubt := self._doubt_about_all_of(line):
                yield Fault(Cause.DOUBT, doubt)
        doubtful_ids = {line.id for line in lines if line.reason}
        in_doubt = (word for word in clip.words if word.line.id in doubtful_ids)
        if unsure := [word for word in in_doubt if word.span.confidence < LEAST_SURE]:
            needs_language = not clip.line.language and any(has_digits(word.span.label) for word in unsure)
            hint = " (align with --language to have numbers read)" if needs_language else ""
            yield Fault(Cause.DOUBT, f"unsure times for {_quoted(clip, unsure)}{hint}")

        own_ids = {token.line.id for token in clip.tokens}
        for sound in sounds.within(clip.start, clip.end):
            if sound.line and sound.line.id not in own_ids and not self._is_checked_at(sound, clip):
                yield Fault(Cause.OVERLAP, f"{sound.line.speaker or 'someone else'} speaks at {sound.start:.1f} s")

    def _is_checked_at(self, sound: Sound, clip: Clip) -> bool:
        nearest = min(clip.tokens, key=lambda token: distance(token.span, (sound.start + sound.end) / 2))
        return self.is_checked(nearest.line)

    def _doubt_about_all_of(self, line: Alignment) -> str:
        """The line's reason, unless its mismatches and its words' confidences show all that it says."""
        if cells := self._statuses.get(line.id):
            return users_doubt(cells)
        rest = line.reason
        for finding in (*mismatch_reasons(line.mismatches, line.words), DRAFT):
            rest = rest.replace(finding, "", 1)
        rest = rest.strip("; ")
        return "" if rest.startswith(_ABOUT_SINGLE_WORDS) else rest


def _quoted(clip: Clip, chosen: list[Token]) -> str:
    places = {(token.line.id, token.number) for token in chosen}
    numbers = {number for number, token in enumerate(clip.tokens) if (token.line.id, token.number) in places}
    return first_few(list(quoted_runs([token.line.words[token.number] for token in clip.tokens], numbers)))
