"""Times a corpus's words with PocketSphinx. `benchmarks.peer` runs this, and it imports nothing of segtrain.

python -m benchmarks.sphinx FOLDER DICTIONARY OUTPUT.ctm
"""

from pathlib import Path

import soundfile
import soxr
from pocketsphinx import Decoder

from benchmarks.common import argument_parser
from benchmarks.corpus import Utterance, Word, bare_word, read_utterances, write_reference

RATE = 16_000
FRAME_SECONDS = 0.01
BEAM = 1e-200  # At the default of 1e-48, many noisy utterances get no times.


def align(decoder: Decoder, utterance: Utterance) -> list[Word]:
    """Gives no words if the search did not reach the end of the text."""
    samples, rate = soundfile.read(utterance.audio, dtype="int16", always_2d=True)
    tokens = utterance.text.split()
    words = list(map(bare_word, tokens))
    decoder.set_align_text(" ".join(words))
    decoder.start_utt()
    decoder.process_raw(soxr.resample(samples[:, 0], rate, RATE).tobytes(), full_utt=True)
    decoder.end_utt()
    # The segments include pauses and noises, and a second pronunciation is named as in `the(2)`.
    segments = [segment for segment in decoder.seg() or () if segment.word.partition("(")[0] in words]
    if len(segments) != len(words):
        return []
    return [
        Word(token, segment.start_frame * FRAME_SECONDS, (segment.end_frame + 1) * FRAME_SECONDS)
        for token, segment in zip(tokens, segments)
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    for name in ("folder", "dictionary", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    # PocketSphinx's own `align` command also turns off the search of the lattice, which can misplace words.
    decoder = Decoder(dict=str(options.dictionary), lm=None, bestpath=False, beam=BEAM, pbeam=BEAM, wbeam=BEAM)
    timed = [utterance._replace(words=align(decoder, utterance)) for utterance in read_utterances(options.folder)]
    write_reference(timed, options.output)


if __name__ == "__main__":
    main()
