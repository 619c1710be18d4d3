"""Audio whose header is wrong, containers that FFmpeg reads, and excerpts of both."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import av
import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr

from segtrain import SegtrainError
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.audio.reading import packets
from segtrain.audio.reading.ffmpeg_source import ffmpeg_source
from segtrain.audio.reading.headers import check_file
from segtrain.audio.reading.reader import FrameReader, channel_count_of, duration_of, read_excerpt, sample_rate_of
from segtrain.audio.reading.suffixes import SUFFIXES
from segtrain.base import limits
from segtrain.base.settings import FeatureSettings
from tests.helpers import NAMES, RATE, samples_of, write, write_wave
from tests.media import cover_art, encode, saved, shorten_sphere

READER = FrameReader(Mfcc(FeatureSettings()))
SECONDS = 8
SPEECH = np.concatenate([samples_of(name) for name in NAMES[:4]])[: SECONDS * RATE]
HEAD, TAIL = np.split(SPEECH, [3 * RATE])
OPUS = {"format": "OGG", "subtype": "OPUS"}


def lag(path, at, delay=0):
    """How many seconds late the file holds the speech of that time, found in an excerpt."""
    excerpt, rate = read_excerpt(path, delay + at - 0.3, delay + at + 0.8)
    wanted = soxr.resample(SPEECH, RATE, rate)[round(at * rate) : round((at + 0.5) * rate)]
    return scipy.signal.correlate(excerpt[:, 0], wanted, "valid").argmax() / rate - 0.3


def patched(data, marker, offset, value):
    position = data.index(marker) + offset
    return data[:position] + value + data[position + len(value) :]


def damage(path):
    data = bytearray(path.read_bytes())
    middle = len(data) // 2
    data[middle : middle + 1200] = np.random.default_rng(0).bytes(1200)
    return write(path, bytes(data))


def without_xing_header(mp3):
    return mp3[mp3.index(mp3[:2], 150) :]


def flac_claiming(count):
    return patched(saved(SPEECH, format="FLAC"), b"fLaC", 22, count.to_bytes(4))


def wave_claiming(size, **options):
    return patched(saved(SPEECH, format="WAV", **options), b"data", 4, size.to_bytes(4, "little"))


# Each gives a file's content, and the seconds by which an encoder's delay that nothing states may shift it.
WRONG_LENGTHS = {
    "no-header.mp3": (lambda: without_xing_header(saved(SPEECH, format="MP3")), 0.07),
    "low-count.mp3": (lambda: patched(saved(SPEECH, format="MP3"), b"Xing", 8, (50).to_bytes(4)), 0.07),
    "high-count.mp3": (lambda: patched(saved(SPEECH, format="MP3"), b"Xing", 8, (2**24).to_bytes(4)), 0.001),
    "joined.mp3": (lambda: saved(HEAD, format="MP3") + without_xing_header(saved(TAIL, format="MP3")), 0.15),
    "piped.flac": (lambda: flac_claiming(0), 0),
    "low-count.flac": (lambda: flac_claiming(4096), 0),
    "37-hours.flac": (lambda: flac_claiming(2**31), 0),
    "joined.flac": (lambda: saved(HEAD, format="FLAC") + saved(TAIL, format="FLAC"), 0),
    "chained.ogg": (lambda: saved(HEAD, format="OGG") + saved(TAIL, format="OGG"), 0),
    "chained.opus": (lambda: saved(HEAD, **OPUS) + saved(TAIL, **OPUS), 0),
    "two-forms.ogg": (
        lambda: saved(HEAD, format="OGG") + saved(soxr.resample(np.c_[TAIL, TAIL], 1, 2), 2 * RATE, format="OGG"),
        0,
    ),
    "zero.wav": (lambda: wave_claiming(0), 0),
    "small.wav": (lambda: wave_claiming(20_000, subtype="PCM_24"), 0),
    "adpcm.wav": (lambda: wave_claiming(0, subtype="IMA_ADPCM"), 0),
    "joined.wav": (lambda: saved(HEAD, format="WAV") + saved(TAIL, format="WAV"), 0),
    "rf64.wav": (lambda: patched(saved(SPEECH, format="RF64"), b"ds64", 16, bytes(8)), 0),
    "small.aiff": (lambda: patched(saved(SPEECH, format="AIFF"), b"SSND", 4, (20_008).to_bytes(4)), 0),
}


@pytest.mark.parametrize("name", WRONG_LENGTHS)
def test_audio_is_read_to_its_true_end_whatever_its_header_says(name, tmp_path):
    content, shift = WRONG_LENGTHS[name]
    path = write(tmp_path / name, content())
    part = READER.read(path, 6, 7)[1]
    whole = READER.read(path)[1]
    assert whole.seconds == pytest.approx(SECONDS, abs=shift + 0.07)
    assert part.seconds == 1
    assert part.recording_seconds == whole.recording_seconds == whole.seconds == duration_of(path)
    assert abs(lag(path, 6)) <= shift + 1e-4


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_joined_files_may_differ_in_rate_and_channels(kind, tmp_path):
    tail = saved(soxr.resample(np.c_[TAIL, TAIL], RATE, 44_100), 44_100, format=kind)
    path = write(tmp_path / "a.snd", saved(HEAD, format=kind) + tail + saved(SPEECH, format=kind))
    sound = READER.read(path)[1]
    assert (sound.seconds, sound.warning) == (2 * SECONDS, "")
    assert abs(lag(path, 6)) < 1e-4
    assert abs(lag(path, 6, delay=SECONDS)) < 1e-4


def test_an_mp3_may_change_its_rate_and_channels(tmp_path):
    tail = saved(soxr.resample(np.c_[TAIL, TAIL], RATE, 44_100), 44_100, format="MP3")
    path = write(tmp_path / "a.mp3", saved(HEAD, format="MP3") + without_xing_header(tail))
    assert duration_of(path) == READER.read(path)[1].seconds == pytest.approx(SECONDS, abs=0.2)
    assert 0 <= lag(path, 6) < 0.15
    assert read_excerpt(path, 3, 9)[0].std() == pytest.approx(TAIL.std(), rel=0.1)


@pytest.mark.parametrize("channels", [2, 6, 10])
def test_ffmpeg_keeps_every_channel_exactly(channels, tmp_path):
    samples = np.stack([np.roll(HEAD, channel) for channel in range(channels)], axis=1)
    path = write(tmp_path / "a.wav", saved(samples, format="WAV", subtype="PCM_24"))
    excerpt = np.concatenate(list(ffmpeg_source(check_file(path)).blocks(RATE, 2 * RATE)))
    np.testing.assert_array_equal(excerpt, read_excerpt(path, 1, 2)[0])


@pytest.mark.parametrize("missing", [1, 1024, 5000])
def test_a_flac_header_that_claims_a_little_too_little_loses_nothing(missing, tmp_path):
    samples = read_excerpt(write(tmp_path / "a.flac", flac_claiming(len(SPEECH) - missing)), 0, 99)[0]
    expected = read_excerpt(write(tmp_path / "b.flac", flac_claiming(len(SPEECH))), 0, 99)[0]
    np.testing.assert_array_equal(samples, expected)


def test_only_a_length_that_is_stated_and_wrong_gets_a_warning(tmp_path):
    for content in (wave_claiming(0), wave_claiming(2**32 - 1), flac_claiming(0)):
        assert not READER.read(write(tmp_path / "a.wav", content))[1].warning
    assert "a.wav holds more audio" in READER.read(write(tmp_path / "a.wav", wave_claiming(20_000)))[1].warning
    m4a = encode(tmp_path / "a.m4a", SPEECH, "aac", options={"movflags": "faststart"}).read_bytes()
    others = [saved(SPEECH, format=kind) for kind in ("FLAC", "MP3", "OGG")]
    for content in (m4a, saved(SPEECH, **OPUS), *others):
        assert "may have been cut short" in READER.read(write(tmp_path / "cut", content[:-9000]))[1].warning


@pytest.mark.parametrize("trailer", [b"LIST\x00\x04\0\0" + b"x" * 1024, b"ID3\x03" + b"x" * 1024, bytes(1024)])
def test_what_follows_a_waves_samples_is_not_read_as_sound(trailer, tmp_path):
    assert duration_of(write(tmp_path / "a.wav", saved(SPEECH, format="WAV") + trailer)) == SECONDS


@pytest.mark.parametrize("options", [{"format": "WAV"}, {"format": "FLAC"}, OPUS])
def test_a_sound_file_gives_exactly_libsndfiles_samples(options, tmp_path):
    path = write(tmp_path / "a.snd", saved(np.c_[SPEECH, SPEECH[::-1]], **options))
    for start in (0, 2):
        with soundfile.SoundFile(path) as file:
            if start:
                file.seek(start * RATE)
            mono = file.read(3 * RATE, "float32") @ np.float32([0.5, 0.5])
        np.testing.assert_array_equal(READER.read(path, start, start + 3)[0], READER.convert(mono, RATE)[0])


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({"format": "MP3", "bitrate_mode": "VARIABLE", "compression_level": 0.5}, 44_100),
        ({"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.5}, 8000),
        ({"format": "OGG"}, RATE),
        ({"format": "OGG", "compression_level": 1}, 44_100),
    ],
)
def test_compressed_audio_has_the_samples_that_another_decoder_finds(options, rate, tmp_path):
    stereo = soxr.resample(np.c_[SPEECH, SPEECH[::-1]], RATE, rate)[:-777]
    path = write(tmp_path / "a.snd", saved(stereo, rate, **options))
    expected = soundfile.read(path, dtype="float32")[0]
    assert (sample_rate_of(path), duration_of(path)) == (rate, len(stereo) / rate)
    assert not READER.read(path)[1].warning
    for start, end in ((0, 9), (0.25, 1), (4, 5), (7.75, 9)):
        excerpt = read_excerpt(path, start, end)[0]
        np.testing.assert_allclose(excerpt, expected[round(start * rate) : end * rate], atol=1e-4)


@pytest.mark.parametrize("size", [30_000, 1_200_000])
def test_tags_and_cover_art_are_neither_sound_nor_damage(size, tmp_path):
    tagged = cover_art(size) + saved(SPEECH, format="MP3") + b"TAG" + bytes(125)
    path = write(tmp_path / "a.mp3", tagged)
    sound = READER.read(path)[1]
    assert (sound.seconds, sound.warning) == (SECONDS, "")
    assert abs(lag(path, 6)) < 1e-4
    assert "may have been cut short" in READER.read(write(path, tagged[:-9000]))[1].warning

    joined = READER.read(write(path, 2 * tagged))[1]
    assert (joined.seconds, joined.warning) == (pytest.approx(2 * SECONDS, abs=0.15), "")
    assert 0 <= lag(path, 6, delay=SECONDS) < 0.15


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("change", [bytes, without_xing_header, lambda mp3: cover_art(99) + mp3 + b"TAG" + bytes(125)])
def test_an_mp3s_duration_is_found_without_decoding_it(change, rate, tmp_path):
    path = write(tmp_path / "a.mp3", change(saved(soxr.resample(SPEECH, RATE, rate)[:-777], rate, format="MP3")))
    with mock.patch.object(packets, "decode", wraps=packets.decode) as decode:
        seconds = duration_of(path)
    assert decode.call_count < 25
    assert seconds == READER.read(path)[1].seconds


def test_a_damaged_mp3s_duration_includes_what_was_lost(tmp_path):
    path = damage(encode(tmp_path / "a.mp3", SPEECH, "libmp3lame"))
    assert duration_of(path) == READER.read(path)[1].seconds


def test_stray_zeros_around_an_mp3_change_nothing(tmp_path):
    path = write(tmp_path / "a.mp3", cover_art(100) + bytes(3000) + saved(SPEECH, format="MP3") + bytes(500))
    assert not READER.read(path)[1].warning
    assert abs(lag(path, 6)) < 1e-4


def test_the_limit_holds_where_the_header_gives_no_length(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_SECONDS", 5)
    path = write(tmp_path / "a.flac", flac_claiming(0))
    with pytest.raises(SegtrainError, match=r"a\.flac: it lasts longer than the limit"):
        READER.read(path)
    assert READER.read(path, 4, 7)[1].recording_seconds == SECONDS


def test_a_container_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_SECONDS", 5)
    with pytest.raises(SegtrainError, match=r"a\.m4a: it lasts 0\.0 hours, and the limit"):
        READER.read(encode(tmp_path / "a.m4a", SPEECH, "aac"))


# The codecs, the rate, and the seconds of encoder delay that the container has no way to state.
CONTAINERS = {
    "a.m4a": ("aac", None, RATE, 0),
    "a.3gp": ("aac", None, RATE, 0),
    "a.aac": ("aac", None, RATE, 0.064),
    "a.webm": ("libopus", None, 48_000, 0),
    "a.mka": ("libmp3lame", None, RATE, 0),
    "aac.mkv": ("aac", "mpeg4", RATE, 0),
    "a.wma": ("wmav2", None, RATE, 0.032),
    "a.mp4": ("aac", "mpeg4", RATE, 0),
    "a.mov": ("alac", "mpeg4", RATE, 0),
    "a.mkv": ("flac", "mpeg4", RATE, 0),
    "a.avi": ("libmp3lame", "mpeg4", RATE, 0.07),
    "a.mpg": ("mp2", "mpeg2video", 32_000, 0.016),
    "a.mts": ("aac", "mpeg2video", RATE, 0.064),
    "a.wmv": ("wmav2", "wmv2", RATE, 0.032),
    "a.flv": ("aac", "flv", RATE, 0.064),
    "a.ogv": ("flac", "libvpx", RATE, 0),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_are_read_whole_and_in_excerpts_on_one_clock(name, tmp_path):
    codec, video, rate, shift = CONTAINERS[name]
    path = encode(tmp_path / name, SPEECH, codec, rate, video)
    sound = READER.read(path)[1]
    assert path.suffix in SUFFIXES
    assert (sound.warning, sample_rate_of(path), channel_count_of(path)) == ("", rate, 1)
    assert sound.seconds == pytest.approx(SECONDS, abs=shift + 0.07)
    assert abs(lag(path, 6)) <= shift + 0.001
    whole = read_excerpt(path, 0, 99)[0]
    for start in (7.5, 0.25, 4):
        expected = whole[round(start * rate) : round((start + 1) * rate)]
        np.testing.assert_allclose(read_excerpt(path, start, start + 1)[0], expected, atol=0.01)


def test_shorten_sphere_is_read(tmp_path):
    samples = (SPEECH[: 2 * RATE] * 2**15).astype(int)
    path = write(tmp_path / "a.sph", shorten_sphere(samples))
    np.testing.assert_array_equal(read_excerpt(path, 1, 3)[0][:, 0] * 2**15, samples[RATE:])


@pytest.mark.parametrize("name", ["m4a.wav", "m4a.mp3", "m4a.raw", "concat:é 語%d.m4a"])
def test_a_files_name_does_not_matter(name, tmp_path, monkeypatch, capfd):
    if ":" in name and sys.platform == "win32":
        pytest.skip("Windows allows no colon")
    monkeypatch.chdir(tmp_path)
    path = encode(tmp_path / "a.m4a", HEAD, "alac").rename(name)
    assert READER.read(path)[1].seconds == 3
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts"])
def test_sound_that_starts_after_the_picture_keeps_the_videos_clock(name, tmp_path):
    path = encode(tmp_path / name, SPEECH, "aac", video="mpeg4", delay=1.5)
    assert abs(lag(path, 6, delay=1.5)) <= 0.001
    assert not READER.read(path)[1].warning


def test_a_gap_in_the_timestamps_is_silence_and_is_named(tmp_path):
    path = encode(tmp_path / "a.mkv", SPEECH, "aac", keep=lambda packet: not 2 * RATE < packet.pts < 3 * RATE)
    assert abs(lag(path, 6)) <= 0.001
    assert "a.mkv is damaged or has a gap at 2.05 s" in READER.read(path)[1].warning
    assert not READER.read(path, 4, 5)[1].warning


def test_one_damaged_timestamp_is_no_gap(tmp_path):
    path = encode(tmp_path / "a.flv", SPEECH, "aac")
    before = lag(path, 6)
    timestamp = (2048).to_bytes(3) + bytes(4) + b"\xaf"  # In milliseconds, and what follows it in an audio tag.
    write(path, patched(path.read_bytes(), timestamp, 0, b"\x01"))
    assert lag(path, 6) == before


def test_a_broadcast_clock_that_leaps_ahead_is_no_gap(tmp_path):
    head = encode(tmp_path / "a.mts", HEAD, "mp2").read_bytes()
    tail = encode(tmp_path / "a.mts", TAIL, "mp2", delay=60).read_bytes()
    assert abs(lag(write(tmp_path / "a.mts", head + tail), 6)) < 0.1


def test_timestamps_that_start_again_are_read_on(tmp_path):
    parts = [encode(tmp_path / "a.mts", samples, "mp2").read_bytes() for samples in (HEAD, TAIL)]
    assert abs(lag(write(tmp_path / "a.mts", b"".join(parts)), 6)) < 0.1


@pytest.mark.parametrize(
    ("name", "codec", "error"),
    [
        ("a.m4a", "aac", 0.001),
        ("a.flac", "flac", 0.001),
        ("a.opus", "libopus", 0.001),
        # These have no timestamps, so the loss is estimated, to a frame or so.
        ("a.mp3", "libmp3lame", 0.04),
        ("a.aac", "aac", 0.13),
    ],
)
def test_damage_is_named_and_later_words_keep_their_times(name, codec, error, tmp_path):
    path = encode(tmp_path / name, SPEECH, codec)
    before = lag(path, 7)
    assert f"{name} is damaged" in READER.read(damage(path))[1].warning
    assert lag(path, 7) == pytest.approx(before, abs=error)


@pytest.mark.parametrize("options", [{"format": "OGG"}, OPUS])
def test_a_lost_ogg_page_is_named_in_an_excerpt_too(options, tmp_path):
    path = damage(write_wave(tmp_path / "a.ogg", SPEECH, **options))
    assert "a.ogg is damaged" in READER.read(path, 2, 6)[1].warning
    assert abs(lag(path, 7)) < 0.001


def test_a_video_without_sound_is_named(tmp_path):
    with pytest.raises(SegtrainError, match=r"a\.mp4: it has no audio stream"):
        READER.read(encode(tmp_path / "a.mp4", HEAD, "aac", video="mpeg4", streams=0))


def test_the_first_of_several_audio_streams_is_read_and_named(tmp_path):
    path = encode(tmp_path / "a.mkv", SPEECH, "flac", streams=2)
    assert "a.mkv has 2 audio streams, and number 1 was read" in READER.read(path)[1].warning
    assert abs(lag(path, 6)) < 1e-4


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile b.aac\n", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nb.aac\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_is_not_followed_to_other_files(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "b.aac", HEAD, "aac")
    with pytest.raises(SegtrainError, match=r"a\.mp4: .*cannot be read"):
        READER.read(write(tmp_path / "a.mp4", playlist))


def repeated(source, path, times, options=None):
    """A long file, made without encoding."""
    with av.open(source) as short, av.open(path, "w", options=options) as long:
        stream = long.add_stream_from_template(short.streams.audio[0])
        timestamp = 0
        for original in [packet for packet in short.demux() if packet.size][:-1] * times:
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base, packet.is_keyframe = stream, original.time_base, True
            packet.pts = packet.dts = timestamp
            timestamp += original.duration
            long.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "options"), [("a.m4a", None), ("a.mka", None), ("bare.mp3", {"write_xing": "0"}), ("a.mp3", None)]
)
def test_excerpts_do_not_read_a_long_file_from_its_start(name, options, tmp_path, monkeypatch):
    short = ("short.mp3", "libmp3lame") if name.endswith("mp3") else ("short.m4a", "aac")
    path = repeated(encode(tmp_path / short[0], SPEECH, short[1], 8000, bit_rate=16_000), tmp_path / name, 40, options)
    read_excerpt(path, 1, 2)

    demuxed, taken = packets.Demuxer.packets, []
    monkeypatch.setattr(
        packets.Demuxer, "packets", lambda self: (taken.append(1) or packet for packet in demuxed(self))
    )
    starts = np.random.default_rng(0).uniform(1, 310, 20)
    with ThreadPoolExecutor(4) as threads:
        excerpts = list(threads.map(lambda start: read_excerpt(path, start, start + 0.5)[0], starts))
    assert 0 < len(taken) < 150 * len(starts)  # The file has thousands.
    for start, excerpt in zip(starts[::-1], excerpts[::-1]):
        np.testing.assert_array_equal(read_excerpt(path, start, start + 0.5)[0], excerpt)


def test_a_file_that_is_replaced_is_read_anew(tmp_path):
    assert duration_of(encode(tmp_path / "a.m4a", HEAD, "alac")) == 3
    assert duration_of(encode(tmp_path / "a.m4a", TAIL, "alac")) == 5


def test_wav_and_flac_do_not_load_ffmpeg(tmp_path):
    paths = [write_wave(tmp_path / f"a.{suffix}") for suffix in ("wav", "flac")]
    script = (
        "import sys, pathlib; from segtrain.audio.reading.reader import duration_of;"
        "[duration_of(pathlib.Path(name)) for name in sys.argv[1:]]; sys.exit('av' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
