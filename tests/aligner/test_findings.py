"""A section's findings, on its recording's frames."""

import numpy as np

from segtrain.aligner.mismatches.findings import Findings
from segtrain.corpus.frame_spans import FrameSpans


def test_a_word_does_not_stretch_across_audio_that_the_judge_did_not_hear():
    section = Findings.nothing_said(4, 20)
    section.spans = FrameSpans(np.array([1, -1, 8, 16]), np.array([8, -1, 16, 20]))
    recording = Findings.nothing_said(6, 7_000)
    recording.take(section, words=np.arange(2, 6), frames=np.r_[100:110, 6_000:6_010])
    assert recording.spans.edges.reshape(-1, 2)[2:].tolist() == [[101, 108], [-1, -1], [6_000, 6_006], [6_006, 6_010]]
