"""A TextGrid for each recording, with the user's own tiers above the new ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from segtrain.alignments import layout
from segtrain.alignments.edits import marks
from segtrain.alignments.edits.in_textgrid import EditedTextGrid, have_same_content
from segtrain.alignments.edits.marks import out_of_the_way, speakers_tiers
from segtrain.alignments.edits.reader import EditReader
from segtrain.alignments.history.textgrid_file import NewTextGrid
from segtrain.alignments.history.versions import Origin
from segtrain.alignments.writers.base import Destination, Recording, Writer
from segtrain.annotation import tiers
from segtrain.annotation.tiers.mismatches import without_mismatch_tiers
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.records import Tier


class TextGridWriter(Writer):
    output = f"{layout.TEXTGRIDS}/"
    suffix = ".TextGrid"

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._edits = EditReader(destination.folder.path)
        self._differing_copies: list[str] = []

    @classmethod
    def file_names(cls, recordings: Iterable[str]) -> Iterable[str]:
        return map(layout.textgrid_name, recordings)

    def add_recording(self, recording: Recording) -> None:
        folder = self.destination.folder
        earlier = recording.earlier
        if earlier is None:
            folder.claim(self.file_names([recording.name]))
        file = earlier.file if earlier else self._edits.textgrid_file(recording.name)
        new = self._new_textgrid(recording)
        if file.may_have_edits or (new and new.checksum != file.checksum):
            file.catch_up(earlier.unedited if earlier else [])
        if new is None:
            folder.keep(file.name)
            file.history.save(folder)
            return
        origin = _origin_of(recording)
        if origin != Origin.MODEL:
            unedited = [utterance.without_edits() for utterance in recording.utterances]
            file.note_model(unedited, new.seconds)
        file.replace(folder, new, origin, durable=origin != Origin.MODEL)

    def _new_textgrid(self, recording: Recording) -> NewTextGrid | None:
        """The recording's next TextGrid, or None if the file is to stay as it is."""
        earlier = recording.earlier
        is_outdated = earlier is not None and earlier.is_ahead_of_its_file
        if recording.is_kept and not is_outdated:
            return None
        utterances = recording.utterances
        edited = earlier.textgrid if earlier else None
        least_seconds = edited.seconds if edited else max((one.parent or one).end for one in utterances)
        seconds = recording.seconds or least_seconds
        corpus_tiers = [] if recording.is_kept else self._users_tiers(recording)
        if not (earlier and earlier.dismissed):
            corpus_tiers += marks.dismissal_tiers(recording.dismissed)
        if earlier is None or edited is None:
            return NewTextGrid(_with_new_tiers(corpus_tiers, utterances), seconds, utterances)

        kept_tiers = edited.other_tiers(record.speaker for record in earlier.utterances)
        added_tiers = self._not_yet_copied(corpus_tiers, kept_tiers, edited)
        has_same_spans = speakers_tiers(utterances) == speakers_tiers(earlier.utterances)
        if has_same_spans and not is_outdated and not added_tiers and earlier.file.shows_mismatches_of(utterances):
            return None
        new_tiers = _with_new_tiers(kept_tiers + added_tiers, utterances)
        return NewTextGrid(new_tiers, max(seconds, edited.seconds), utterances)

    def _not_yet_copied(self, corpus_tiers: list[Tier], kept_tiers: list[Tier], edited: EditedTextGrid) -> list[Tier]:
        """The corpus's tiers that the file lacks. A copy that differs stays, since the user may have changed either."""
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
            copies = first_few(self._differing_copies)
            cause = f"the corpus's own tier is what is aligned, and its copy differs: {copies}"
            self.destination.progress.warn(f"{cause}; correct the corpus, or remove the copy to get a new one")

    def _users_tiers(self, recording: Recording) -> list[Tier]:
        """The tiers of the corpus's own annotation file, on the audio's clock."""
        annotation = next((one.annotation for one in recording.utterances if one.annotation), None)
        audio = recording.utterances[0].audio
        try:
            found = tiers.read_tiers(annotation, self.destination.encoding, audio) if annotation else []
        except SegtrainError as error:
            self.destination.progress.warn(f"your own tiers are missing from the TextGrid: {error}")
            return []
        return without_mismatch_tiers(found)  # The file may be an earlier result.


def _with_new_tiers(users_tiers: list[Tier], utterances: Sequence[Alignment]) -> list[Tier]:
    new_tiers = speakers_tiers(utterances, users_tiers)
    return out_of_the_way(users_tiers, new_tiers) + new_tiers


def _origin_of(recording: Recording) -> Origin:
    earlier = recording.earlier
    has_dismissals = recording.dismissed or (earlier and earlier.dismissed)
    if not has_dismissals and not any(utterance.unedited for utterance in recording.utterances):
        return Origin.MODEL
    if earlier and earlier.has_ctm_edits:
        return Origin.CTM
    return Origin.MERGED if recording.is_kept else Origin.REALIGNED
