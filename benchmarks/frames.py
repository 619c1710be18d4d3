"""Times the MFCCs against python_speech_features, and cut_segments against the tests' plain loop, on one core.

python -m benchmarks.frames
"""

import functools

import numpy as np
import python_speech_features as peer
from threadpoolctl import threadpool_limits

from benchmarks.common import header, race, row
from segtrain import cut_segments
from segtrain.base.settings import FeatureSettings
from segtrain.core.features import Mfcc, with_deltas
from tests.helpers import NAMES, samples_of
from tests.test_segments import plain_loop


def peers_frames(samples: np.ndarray) -> np.ndarray:
    cepstra = peer.mfcc(samples, winfunc=np.hamming)
    deltas = peer.delta(cepstra, 2)
    return np.hstack([cepstra, deltas, peer.delta(deltas, 2)])


def main() -> None:
    header("job", "segtrain (ms)", "peer (ms)", "times as fast", "largest difference")
    mfcc, utterances = Mfcc(FeatureSettings()), list(map(samples_of, NAMES[:40]))
    jobs = {
        "MFCCs with both deltas, 40 utterances": (
            lambda: np.vstack([with_deltas(mfcc([samples]), 2) for samples in utterances]),
            lambda: np.vstack(list(map(peers_frames, utterances))),
        )
    }
    random = np.random.default_rng(0)
    padding = np.arange(600) >= random.integers(300, 600, (64, 1))
    batch = random.normal(size=(64, 600, 39)).astype(np.float32), padding, random.random((64, 600)) < 1 / 25, 24, 40
    for name, length in (("resampled to 32", 32), ("padded", None)):
        ours, loop = (functools.partial(cut, *batch, length) for cut in (cut_segments, plain_loop))
        jobs[f"segments of 64 utterances, {name}"] = lambda ours=ours: ours().segments, lambda loop=loop: loop()[0]
    with threadpool_limits(1):
        for name, (ours, theirs) in jobs.items():
            fast, slow = race(ours, theirs)
            row(name, 1000 * fast, 1000 * slow, slow / fast, f"{np.abs(ours() - theirs()).max():.0e}")


if __name__ == "__main__":
    main()
