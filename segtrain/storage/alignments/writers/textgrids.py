"""A TextGrid for each recording, with the user's own tiers above the new ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Alignment, Tier, Utterance
from segtrain.storage import tiers
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.records import Aligned
from segtrain.storage.alignments.writers.base import Writer
from segtrain.storage.formats.textgrid import format_textgrid


class TextGridWriter(Writer):
    output = f"{layout.TEXTGRIDS}/"

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return map(cls._file_name, recordings)

    @classmethod
    def _file_name(cls, recording: str) -> str:
        return f"{cls.output}{layout.file_name(recording)}.TextGrid"

    def add_recording(self, utterances: Sequence[Aligned]) -> None:
        first = utterances[0].utterance
        new_tiers = self._new_tiers(utterances)
        taken_names = {tier.name for tier in new_tiers}
        kept_tiers = []
        for tier in self._users_tiers(first):
            if tier.name in taken_names:
                tier = replace(tier, name=tier.name + tiers.DISPLACED)
            kept_tiers.append(tier)
        seconds = max(aligned.sound.recording_seconds for aligned in utterances)
        text = format_textgrid(kept_tiers + new_tiers, seconds)
        self.destination.folder.write(self._file_name(first.recording), text, durable=False)

    def _new_tiers(self, utterances: Sequence[Aligned]) -> list[Tier]:
        """Words and units for each speaker."""
        by_speaker: dict[str, list[Alignment]] = {}
        for aligned in utterances:
            by_speaker.setdefault(aligned.utterance.speaker, []).append(aligned.alignment)
        new_tiers = []
        for speaker, alignments in by_speaker.items():
            prefix = f"{speaker} - " if len(by_speaker) > 1 else ""
            words = [word for alignment in alignments for word in alignment.words]
            units = [unit for alignment in alignments for unit in alignment.units]
            new_tiers.append(Tier(prefix + "words", words))
            new_tiers.append(Tier(prefix + self.destination.unit_tier, units))
        return new_tiers

    def _users_tiers(self, utterance: Utterance) -> list[Tier]:
        if utterance.annotation is None:
            return []
        try:
            return tiers.read_tiers(utterance.annotation, self.destination.encoding)
        except SegtrainError as error:
            self.destination.progress.warn(f"your own tiers are missing from the TextGrid: {error}")
            return []
