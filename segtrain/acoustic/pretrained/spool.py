"""An utterance's samples at the encoders' rate, kept while they are read. A long recording's go to disk."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.audio.reading.sources import tapped
from segtrain.base.arrays import Samples
from segtrain.base.errors import WriteError

_SAMPLE_BYTES = 4
_SECONDS_IN_MEMORY = 60


class Spool:
    """Collects an utterance's samples, so that an encoder can read them back in chunks."""

    def __init__(self) -> None:
        most_bytes = _SECONDS_IN_MEMORY * SAMPLE_RATE * _SAMPLE_BYTES
        self._file = tempfile.SpooledTemporaryFile(most_bytes)  # noqa: SIM115 (it lives as long as the spool)
        self.length = 0

    def __del__(self) -> None:
        self._file.close()

    def tap(self, blocks: Iterable[Samples], rate: int) -> Iterator[Samples]:
        """Collects the blocks and hands them on unchanged, so that another analysis shares the pass."""
        return tapped(blocks, rate, SAMPLE_RATE, self._append)

    def _append(self, samples: Samples) -> None:
        try:
            self._file.write(samples.astype(np.float32, copy=False).tobytes())
        except OSError as error:
            cause = f"a long recording's samples cannot be kept there ({error.strerror})"
            raise WriteError(f"{tempfile.gettempdir()}: {cause}; set TMPDIR to a folder with room") from error
        self.length += len(samples)

    def read(self, first: int, stop: int) -> Samples:
        """The samples from `first` to `stop`. Zeros stand in past the end."""
        samples = np.zeros(stop - first, np.float32)
        self._file.seek(first * _SAMPLE_BYTES)
        self._file.readinto(samples.data)
        return samples


def spooled(blocks: Iterable[Samples], rate: int) -> Spool:
    """The analysis for a reader that serves only an encoder."""
    spool = Spool()
    for _ in spool.tap(blocks, rate):
        pass
    return spool
