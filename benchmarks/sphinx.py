"""Times a corpus's words and phones with PocketSphinx. `benchmarks.peer` runs this, and it imports nothing of segtrain.

python -m benchmarks.sphinx CORPUS DICTIONARY OUTPUT.ctm
"""

import contextlib
from pathlib import Path

import soundfile
import soxr
from pocketsphinx import Decoder

from benchmarks.common import argument_parser
from benchmarks.corpus import Utterance, Word, bare_word, read_corpus, write_reference

RATE = 16_000
FRAME_SECONDS = 0.01
BEAM = 1e-200  # At the default of 1e-48, many noisy utterances get no times.


def decode(decoder: Decoder, audio: bytes) -> None:
    decoder.start_utt()
    decoder.process_raw(audio, full_utt=True)
    decoder.end_utt()


def align(decoder: Decoder, utterance: Utterance) -> list[Word]:
    """Gives no words if the search did not reach the end of the text."""
    samples, rate = soundfile.read(utterance.audio, dtype="int16", always_2d=True)
    tokens = utterance.text.split()
    words = list(map(bare_word, tokens))
    decoder.set_align_text(" ".join(words))
    audio = soxr.resample(samples[:, 0], rate, RATE).tobytes()
    decode(decoder, audio)
    # The segments include pauses and noises, and a second pronunciation is named as in `the(2)`.
    segments = [segment for segment in decoder.seg() or () if segment.word.partition("(")[0] in words]
    if len(segments) != len(words):
        return []
    with contextlib.suppress(RuntimeError):  # The phones take a second pass, which may find no path.
        decoder.set_alignment()
        decode(decoder, audio)
    return [
        Word(token, segment.start_frame * FRAME_SECONDS, (segment.end_frame + 1) * FRAME_SECONDS)
        for token, segment in zip(tokens, segments)
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    for name in ("corpus", "dictionary", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    # PocketSphinx's own `align` command also turns off the search of the lattice, which can misplace words.
    decoder = Decoder(dict=str(options.dictionary), lm=None, bestpath=False, beam=BEAM, pbeam=BEAM, wbeam=BEAM)
    timed = [utterance._replace(words=align(decoder, utterance)) for utterance in read_corpus(options.corpus)]
    write_reference(timed, options.output)


if __name__ == "__main__":
    main()
