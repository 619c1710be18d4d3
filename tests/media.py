"""Makes compressed audio and video for tests."""

import io
from fractions import Fraction

import av
import numpy as np
import soundfile
import soxr

from tests.helpers import RATE

PICTURES_A_SECOND = 25


def saved(samples, rate=RATE, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, **options)
    return file.getvalue()


def cover_art(size):
    """An ID3v2 tag that holds a picture of about that many bytes."""
    scan = np.random.default_rng(0).bytes(size).replace(b"\xff", b"\xff\0")
    picture = b"\0image/jpeg\0\3\0\xff\xd8\xff\xe0\0\x10JFIF\0" + scan + b"\xff\xd9"
    frame = b"APIC" + len(picture).to_bytes(4) + bytes(2) + picture
    return b"ID3\3\0\0" + bytes(len(frame) >> shift & 0x7F for shift in (21, 14, 7, 0)) + frame


def encode(path, samples, codec, rate=RATE, video=None, delay=0, keep=None, streams=1, options=None, bit_rate=64_000):
    """`samples` are at RATE. The sound starts `delay` seconds after the picture; `keep` may drop or change packets."""
    samples = soxr.resample(samples, RATE, rate).reshape(-1, 1 if samples.ndim == 1 else 2)
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    with av.open(f"file:{path}", "w", options=options) as container:
        pictures = container.add_stream(video, rate=PICTURES_A_SECOND, width=32, height=32) if video else None
        sounds = [container.add_stream(codec, rate=rate, layout=layout, bit_rate=bit_rate) for _ in range(streams)]
        packets = []
        for sound in sounds:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(delay * rate)
            packets += filter(keep, sound.encode(frame) + sound.encode(None))
            samples = samples[::-1].copy()
        if video:
            for number in range(int((delay + len(samples) / rate) * PICTURES_A_SECOND)):
                picture = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), "yuv420p")
                picture.pts = number
                packets += pictures.encode(picture)
            packets += pictures.encode(None)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def shorten_sphere(samples):
    """16-bit mono, in whole blocks of 256, with shorten's simplest predictor."""

    def rice(value, low_bits):
        return "0" * (value >> low_bits) + "1" + (f"{value % 2**low_bits:0{low_bits}b}" if low_bits else "")

    def number(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    # The sample type, channels, block size, predictor order, means and skipped bytes.
    bits = [number(value) for value in (5, 1, 256, 0, 0, 0)]
    for block in samples.reshape(-1, 256).tolist():
        bits += [rice(0, 2), rice(11, 3)]
        bits += [rice(2 * value if value >= 0 else -2 * value - 1, 12) for value in block]
    stream = "".join(bits) + rice(4, 2)
    stream += "0" * (-len(stream) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(samples)}\nsample_rate -i {RATE}\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\x02" + int(stream, 2).to_bytes(len(stream) // 8)
