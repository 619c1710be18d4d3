"""The fine spectra of a dataset's utterances. A dataset does not store them, so they come from its audio."""

from contextlib import suppress

from segtrain.audio.fine_spectrum import FineSpectrum, fine_spectrum
from segtrain.audio.reading.reader import AudioReader
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.progress import Progress
from segtrain.base.records import Sound, Utterance
from segtrain.base.storage.checksums import audio_checksum
from segtrain.corpus.dataset import StoredDataset

_SAME_LENGTH_SECONDS = 0.001


def spectrum_of(dataset: StoredDataset, utterance: Utterance, sound: Sound) -> FineSpectrum | None:
    """The utterance's spectrum, or None if its audio has gone or is not what the dataset was made from."""
    reader = AudioReader(fine_spectrum, dataset.settings.corpus.channel)
    if sound.checksum in ("", audio_checksum(utterance.audio)):  # Format version 1 has no checksums.
        with suppress(SegtrainError):
            spectrum, found = reader.read(utterance.audio, utterance.start, utterance.end, utterance.channel)
            if abs(found.seconds - sound.seconds) < _SAME_LENGTH_SECONDS:
                return spectrum
    return None


def name_missed_spectra(files: list[str], progress: Progress) -> None:
    """Warns of the utterances that got no spectrum, each by its audio file."""
    if files:
        skipped = f"the edges of {counted(len(files), 'utterance')} were not moved to their landmarks"
        cause = f"the audio has gone or changed ({first_few(sorted(set(files)))})"
        progress.warn(f"{skipped}, because {cause}; for finer edges, run segtrain align on the recordings")
