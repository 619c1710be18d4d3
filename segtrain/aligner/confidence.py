"""A word's confidence: the probability that it is said there, with both of its edges within 100 ms.

It is a logistic regression on the judge's evidence, and on how far the judge and the timing disagree. The weights are
fitted by benchmarks/fit_confidence.py.
"""

from collections.abc import Sequence

import numpy as np

from segtrain.aligner.clock import UtteranceClock
from segtrain.aligner.decoding import TimedWord
from segtrain.aligner.mismatches.evidence import EVIDENCE
from segtrain.aligner.mismatches.findings import Findings
from segtrain.aligner.parameters import ConfidenceParameters
from segtrain.aligner.refinement.edges import outer_edges
from segtrain.base.arrays import Floats

FEATURES = (*EVIDENCE, "disagreement", "neighbours_disagreement", "unit_length", "haste", "constant")

# Added before a logarithm, in seconds.
_LEAST_DISTANCE = 0.03
_LEAST_LENGTH = 0.01
_HASTY_UNIT_SECONDS = 0.05  # Shorter units suggest a word that is squeezed in, and not said.


def features_of(
    findings: Findings, words: Sequence[TimedWord], times: Sequence[Floats], clock: UtteranceClock
) -> Floats:
    """[said words, FEATURES], given their final times."""
    edges = outer_edges(times).reshape(-1, 2)
    judged = clock.seconds_in(findings.spans[findings.said].edges.astype(np.float64)).reshape(-1, 2)
    disagreement = np.log(np.abs(edges - judged) + _LEAST_DISTANCE).sum(axis=1)
    padded = np.r_[disagreement[:1], disagreement, disagreement[-1:]]
    unit_seconds = (edges[:, 1] - edges[:, 0] + _LEAST_LENGTH) / [len(word.spelling) for word in words]
    haste = np.log(_HASTY_UNIT_SECONDS / unit_seconds).clip(min=0)
    own = disagreement, (padded[:-2] + padded[2:]) / 2, np.log(unit_seconds), haste, np.ones(len(words))
    return np.column_stack([findings.evidence[findings.said], *own])


def word_confidences(features: Floats, words: Sequence[TimedWord], parameters: ConfidenceParameters) -> list[float]:
    """A word whose times are only estimated has none."""
    log_odds = features @ [parameters.weights[name] for name in FEATURES]
    probabilities = (0.5 + 0.5 * np.tanh(log_odds / 2)).round(3).tolist()
    return [0.0 if word.is_estimated or word.is_spread else one for word, one in zip(words, probabilities)]
