"""Times the MFCCs against python_speech_features, and cut_segments against the tests' plain loop, on one core.

python -m benchmarks.frames
"""

from collections.abc import Callable

import numpy as np
import python_speech_features as peer
from threadpoolctl import threadpool_limits

from benchmarks.common import argument_parser, header, race, row
from segtrain import cut_segments
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.settings import FeatureSettings
from tests.corpus.test_segments import plain_loop
from tests.helpers import NAMES, samples_of

MAX_WORDS = 24
MAX_FRAMES = 40


def peers_frames(samples: np.ndarray) -> np.ndarray:
    cepstra = peer.mfcc(samples, winfunc=np.hamming)
    deltas = peer.delta(cepstra, 2)
    return np.hstack([cepstra, deltas, peer.delta(deltas, 2)])


def compare(job: str, peer_name: str, ours: Callable[[], np.ndarray], peers: Callable[[], np.ndarray]) -> None:
    our_seconds, peers_seconds = race(ours, peers)
    difference = np.abs(ours() - peers()).max()
    row(job, peer_name, peers_seconds / our_seconds, f"{difference:.0e}")


def compare_mfccs() -> None:
    front_end = Mfcc(FeatureSettings(normalise=False))
    utterances = list(map(samples_of, NAMES[:40]))
    compare(
        "MFCCs with deltas",
        "python_speech_features",
        lambda: np.vstack([front_end.frames([samples]) for samples in utterances]),
        lambda: np.vstack(list(map(peers_frames, utterances))),
    )


def compare_segments(job: str, resample_to: int | None) -> None:
    random = np.random.default_rng(0)
    padding = np.arange(600) >= random.integers(300, 600, (64, 1))
    frames = random.normal(size=(64, 600, 39)).astype(np.float32)
    starts = random.random((64, 600)) < 1 / 25
    arguments = frames, padding, starts, MAX_WORDS, MAX_FRAMES, resample_to

    def loops_segments() -> np.ndarray:
        segments, *_ = plain_loop(*arguments)
        return segments

    compare(job, "a plain loop", lambda: cut_segments(*arguments).segments, loops_segments)


def main() -> None:
    argument_parser(__doc__).parse_args()
    header("job", "compared with", "times as fast", "largest difference")
    with threadpool_limits(1):
        compare_mfccs()
        compare_segments("resampled segments", resample_to=32)
        compare_segments("padded segments", resample_to=None)


if __name__ == "__main__":
    main()
