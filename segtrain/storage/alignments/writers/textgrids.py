"""A TextGrid for each recording, with the user's own tiers above the new ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Tier
from segtrain.storage import tiers
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.edits import EditedTextGrid
from segtrain.storage.alignments.records import Aligned
from segtrain.storage.alignments.writers.base import Recording, Writer
from segtrain.storage.formats.textgrid import format_textgrid


class TextGridWriter(Writer):
    output = f"{layout.TEXTGRIDS}/"

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return map(layout.textgrid_name, recordings)

    def add_recording(self, recording: Recording) -> None:
        folder = self.destination.folder
        name = layout.textgrid_name(recording.name)
        if recording.is_kept:
            folder.keep(name)
            return
        seconds = max(aligned.sound.recording_seconds for aligned in recording.utterances)
        earlier = recording.earlier
        if earlier is None or earlier.textgrid is None:
            all_tiers = self._with_new_tiers(self._users_tiers(recording), recording.utterances)
            folder.write(name, format_textgrid(all_tiers, seconds), durable=False)
        elif self._tiers_of(recording.utterances) == self._tiers_of(earlier.as_aligned()):
            folder.keep(name)
        else:
            users_tiers = _without_own_tiers(earlier.textgrid, (record.speaker for record in earlier.utterances))
            all_tiers = self._with_new_tiers(users_tiers, recording.utterances)
            text = format_textgrid(all_tiers, max(seconds, earlier.textgrid.seconds))
            folder.write(name, text, edited_checksum=earlier.textgrid.checksum)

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


def _without_own_tiers(textgrid: EditedTextGrid, speakers: Iterable[str]) -> list[Tier]:
    prefixes = layout.tier_prefixes(speakers).values()
    own = {id(tier) for prefix in prefixes for tier in textgrid.tiers_of_speaker(prefix)}
    return [tier for tier in textgrid.tiers if id(tier) not in own]
