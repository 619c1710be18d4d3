"""A TextGrid for each recording, with the user's own tiers above the new ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Tier
from segtrain.base.wording import first_few
from segtrain.storage import tiers
from segtrain.storage.alignments import layout, marks
from segtrain.storage.alignments.edits import EditedTextGrid, have_same_content
from segtrain.storage.alignments.records import Aligned, UtteranceRecord
from segtrain.storage.alignments.writers.base import Destination, Recording, Writer
from segtrain.storage.checksums import checksum_or_zero
from segtrain.storage.formats.textgrid import format_textgrid


def speakers_tiers(records: Sequence[UtteranceRecord], unit_tier: str, users_tiers: Sequence[Tier] = ()) -> list[Tier]:
    """Words, units and any marks for each speaker, in the order of the user's tiers."""
    speakers = dict.fromkeys(record.speaker for record in records)
    new_tiers = []
    for speaker, prefix in layout.tier_prefixes(tiers.in_tier_order(speakers, users_tiers)).items():
        own = [record for record in records if record.speaker == speaker]
        new_tiers.append(Tier(prefix + layout.WORD_TIER, [word for record in own for word in record.words]))
        new_tiers.append(Tier(prefix + unit_tier, [unit for record in own for unit in record.units]))
        new_tiers += marks.tiers_of(marks.marks_of(own), prefix)
    return new_tiers


def out_of_the_way(users_tiers: Sequence[Tier], new_tiers: Sequence[Tier]) -> list[Tier]:
    """Those that have the name of a new tier get another."""
    taken_names = {tier.name.strip().casefold() for tier in new_tiers}
    return [
        replace(tier, name=tier.name + tiers.DISPLACED) if tier.name.strip().casefold() in taken_names else tier
        for tier in users_tiers
    ]


class TextGridWriter(Writer):
    output = f"{layout.TEXTGRIDS}/"
    suffix = ".TextGrid"

    def __init__(self, destination: Destination, open_files: ExitStack) -> None:
        super().__init__(destination, open_files)
        self._differing_copies: list[str] = []

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return map(layout.textgrid_name, recordings)

    def add_recording(self, recording: Recording) -> None:
        folder = self.destination.folder
        earlier = recording.earlier
        name = earlier.textgrid.name if earlier and earlier.textgrid else layout.textgrid_name(recording.name)
        folder.keep(name)
        if recording.is_kept:
            for other_name in layout.textgrid_names(recording.name):
                folder.keep(other_name)
            return
        seconds = max(aligned.sound.recording_seconds for aligned in recording.utterances)
        if earlier is None or earlier.textgrid is None:
            all_tiers = self._with_new_tiers(self._users_tiers(recording), recording.utterances)
            # Edits that come from another folder count as edits only in a file that the ledger does not list.
            has_edits = any(aligned.unedited for aligned in recording.utterances)
            replaced_checksum = checksum_or_zero(folder.path / name) if has_edits else None
            folder.write(name, format_textgrid(all_tiers, seconds), has_edits, replaced_checksum)
            return

        edited = earlier.textgrid
        kept_tiers = edited.other_tiers(record.speaker for record in earlier.utterances)
        added_tiers = self._not_yet_copied(self._users_tiers(recording), kept_tiers, edited)
        if added_tiers or self._tiers_of(recording.utterances) != self._tiers_of(earlier.as_aligned()):
            all_tiers = self._with_new_tiers(kept_tiers + added_tiers, recording.utterances)
            text = format_textgrid(all_tiers, max(seconds, edited.seconds))
            folder.write(name, text, edited_checksum=edited.checksum)

    def _not_yet_copied(self, corpus_tiers: list[Tier], kept_tiers: list[Tier], edited: EditedTextGrid) -> list[Tier]:
        """A copy that differs from the corpus's tier stays, since either may be the one that the user has changed."""
        copies = defaultdict(list)
        for tier in kept_tiers:
            copies[tier.name.removesuffix(tiers.DISPLACED)].append(tier)
        missing = []
        for tier in corpus_tiers:
            own_copies = copies[tier.name.removesuffix(tiers.DISPLACED)]
            if not own_copies:
                missing.append(tier)
            elif not any(have_same_content(tier, copy, edited.seconds) for copy in own_copies):
                self._differing_copies.append(f"{tier.name!r} in {edited.path}")
        return missing

    def finish(self) -> None:
        if self._differing_copies:
            cause = (
                f"the corpus's own tier is what is aligned, and its copy differs: {first_few(self._differing_copies)}"
            )
            self.destination.progress.warn(f"{cause}; correct the corpus, or remove the copy to get a new one")

    def _with_new_tiers(self, users_tiers: list[Tier], utterances: Sequence[Aligned]) -> list[Tier]:
        new_tiers = self._tiers_of(utterances, users_tiers)
        return out_of_the_way(users_tiers, new_tiers) + new_tiers

    def _tiers_of(self, utterances: Sequence[Aligned], users_tiers: Sequence[Tier] = ()) -> list[Tier]:
        return speakers_tiers(list(map(UtteranceRecord.of, utterances)), self.destination.unit_tier, users_tiers)

    def _users_tiers(self, recording: Recording) -> list[Tier]:
        """On the audio's clock."""
        for utterance in (aligned.utterance for aligned in recording.utterances):
            if utterance.annotation is None:
                continue
            try:
                return tiers.read_tiers(utterance.annotation, self.destination.encoding, utterance.audio)
            except SegtrainError as error:
                self.destination.progress.warn(f"your own tiers are missing from the TextGrid: {error}")
                break
        return []
