"""A TextGrid for each recording, with the user's own tiers above the new ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Tier
from segtrain.base.wording import first_few
from segtrain.storage import tiers
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.edits import EditedTextGrid, have_same_content
from segtrain.storage.alignments.records import Aligned
from segtrain.storage.alignments.writers.base import Destination, Recording, Writer
from segtrain.storage.formats.textgrid import format_textgrid


class TextGridWriter(Writer):
    output = f"{layout.TEXTGRIDS}/"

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
            return
        seconds = max(aligned.sound.recording_seconds for aligned in recording.utterances)
        if earlier is None or earlier.textgrid is None:
            all_tiers = self._with_new_tiers(self._users_tiers(recording), recording.utterances)
            folder.write(name, format_textgrid(all_tiers, seconds), durable=False)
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
        taken_names = {tier.name.casefold() for tier in new_tiers}
        kept_tiers = []
        for tier in users_tiers:
            if tier.name.strip().casefold() in taken_names:
                tier = replace(tier, name=tier.name + tiers.DISPLACED)
            kept_tiers.append(tier)
        return kept_tiers + new_tiers

    def _tiers_of(self, utterances: Sequence[Aligned], users_tiers: Sequence[Tier] = ()) -> list[Tier]:
        """Words and units for each speaker, in the order of the user's tiers."""
        speakers = dict.fromkeys(aligned.utterance.speaker for aligned in utterances)
        prefixes = layout.tier_prefixes(tiers.in_tier_order(speakers, users_tiers))
        word_tiers = {speaker: Tier(prefix + layout.WORD_TIER, []) for speaker, prefix in prefixes.items()}
        unit_tiers = {speaker: Tier(prefix + self.destination.unit_tier, []) for speaker, prefix in prefixes.items()}
        for aligned in utterances:
            word_tiers[aligned.utterance.speaker].spans.extend(aligned.alignment.words)
            unit_tiers[aligned.utterance.speaker].spans.extend(aligned.alignment.units)
        return [tier for speaker in prefixes for tier in (word_tiers[speaker], unit_tiers[speaker])]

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
