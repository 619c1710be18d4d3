"""All that a report lists can be reached and heard, as the right sound, or the page says where it can."""

import base64
import io
import re
import shutil
from functools import partial

import numpy as np
import pytest
import soundfile

from segtrain.review.reports import alignment_page, hits_page
from tests.helpers import CORPUS, FIRST, IN_TURN, QUICK, RATE, joined, run, samples_of, text_of, write, write_wave

FILE_AUDIO = "HTMLMediaElement.prototype.play = function () { window.played = this.src; return Promise.resolve(); }"
BUFFERS = "AudioBufferSourceNode.prototype.start = function () { window.seconds = this.buffer.duration; }"


def open_report(page, folder):
    run("report", folder)
    page.add_init_script(f"{FILE_AUDIO}; {BUFFERS}; AudioBufferSourceNode.prototype.stop = () => {{}}")
    page.goto((folder / "report.html").as_uri())


@pytest.fixture(scope="module")
def with_a_gap(aligner, tmp_path_factory):
    """An alignment whose transcript lacks a long stretch, and that stretch's extent."""
    folder = tmp_path_factory.mktemp("gap")
    names = IN_TURN[:26]
    samples, extents, _ = joined(names)
    write_wave(folder / "corpus/talk.wav", samples)
    write(folder / "corpus/talk.txt", "\n".join(map(text_of, names[:6] + names[20:])))
    run("align", folder / "corpus", "--model", aligner, "-o", folder / "out")
    return folder / "out", (extents[6][0], extents[19][1])


def test_a_long_untranscribed_stretch_is_heard_whole(page, with_a_gap):
    out, (start, end) = with_a_gap
    assert end - start > 35
    open_report(page, out)
    page.locator(".card", has_text="untranscribed").get_by_role("button", name="Play", exact=True).click()
    assert page.wait_for_function("window.seconds").json_value() == pytest.approx(end - start, abs=1.5)


def test_a_stretch_too_long_to_hold_plays_whole_from_its_recording(page, with_a_gap, monkeypatch):
    out, extent = with_a_gap
    page.allowed.append("/talk.wav")
    monkeypatch.setattr(alignment_page, "_MEDIA_BYTES", 1_500_000)
    open_report(page, out)
    card = page.locator(".card", has_text="untranscribed")
    assert "excerpt" in card.inner_text()
    card.get_by_role("button", name="Play all").click()
    times = re.search(r"/talk\.wav#t=(.*),(.*)", page.evaluate("window.played")).groups()
    assert list(map(float, times)) == pytest.approx(extent, abs=1)


def test_every_stretch_inside_a_line_is_named_counted_and_marked(page, aligner, tmp_path):
    names = IN_TURN[:5]
    write_wave(tmp_path / "corpus/talk.wav", joined(names)[0])
    write(tmp_path / "corpus/talk.lab", " ".join(map(text_of, names[::2])))
    screen = run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out").stdout
    assert re.search(r"sound without text: \d s in 2 places", screen)
    open_report(page, tmp_path / "out")
    assert re.search(r"without a transcript: \d s in 2 places", page.inner_text("body"))
    assert (tmp_path / "out/report.html").read_text(encoding="utf-8").count('"label": "no transcript"') == 2


def test_tab_reaches_the_cards_that_a_filter_has_found(page, corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    open_report(page, tmp_path / "out")
    names = page.locator("h3 .name").all_text_contents()
    for name in (names[-1], names[2]):
        page.fill("#filter", name)
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.ariaLabel") == name


@pytest.fixture
def awkward(tmp_path):
    """A mono WAV file, a stereo one, a SPHERE file, and one that is named as a WAV file."""
    folder = tmp_path / "corpus"
    write_wave(folder / "mono.wav")
    write_wave(folder / "stereo.wav", np.c_[samples_of(), samples_of()[::-1]])
    write_wave(folder / "sphere.sph", format="NIST")
    write_wave(folder / "timit.WAV", format="NIST")
    shutil.copy(CORPUS / f"{FIRST}.ogg", folder / "vorbis.ogg")
    for path in list(folder.iterdir()):
        write(path.with_suffix(".lab"), text_of())
    return folder


def test_a_row_plays_only_what_a_browser_plays_right(page, awkward, aligner, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment_page, "_MOST_SHOWN", 0)
    for options, playable in ([], ["mono", "stereo", "vorbis"]), (["--channel=1"], ["mono", "vorbis"]):
        run("align", awkward, "--model", aligner, "-o", tmp_path / "out", *options)
        open_report(page, tmp_path / "out")
        assert sorted(page.locator("tr:has(button) .name").all_text_contents()) == playable
        assert page.locator("tr", has_text="segtrain review").count() == 5 - len(playable)


@pytest.mark.parametrize("command", ["align", "run"])
def test_a_card_holds_the_channel_that_was_aligned(command, page, aligner, tmp_path):
    write_wave(tmp_path / "corpus/two.wav", np.c_[samples_of()[::-1], samples_of()])
    write(tmp_path / "corpus/two.lab", text_of())
    options = ["--model", aligner] if command == "align" else QUICK
    run(command, tmp_path / "corpus", "-o", tmp_path / "out", "--channel=2", *options)
    run("report", tmp_path / "out")
    page.goto((tmp_path / "out/report.html").as_uri())
    held, _ = soundfile.read(io.BytesIO(base64.b64decode(page.get_attribute("audio", "src").partition(",")[2])))
    assert np.corrcoef(held[:RATE], samples_of()[:RATE])[0, 1] > 0.999


def test_a_hit_plays_only_what_a_browser_plays_right(page, awkward, aligner, tmp_path, monkeypatch):
    monkeypatch.setattr("segtrain.commands.search.hits_page", partial(hits_page.hits_page, media_bytes=-1))
    run("search", awkward, "--model", aligner, "--word=ferry", "--top=5", "--channel=1", "-o", tmp_path / "found")
    page.goto((tmp_path / "found/report.html").as_uri())
    assert sorted(page.locator("tr:has(button) td:nth-child(3)").all_text_contents()) == ["mono", "vorbis"]
    assert page.locator("tr", has_text="hear it in segtrain review").count() == 3
