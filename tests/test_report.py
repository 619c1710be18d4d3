import os

import pytest

from segtrain.stages.report import alignment_page
from tests.helpers import FIRST, NAMES, REFERENCE, ctm, refusal, run, text_of, write, write_wave

MARKUP = '<script>document.title="ran"</script><img/src=x>'


def test_clicking_a_word_plays_it_and_markup_stays_text(page, corpus, aligner, tmp_path):
    write(corpus / f"{NAMES[1]}.lab", f"{text_of(NAMES[1])} {MARKUP}")
    write_wave(corpus / "<b>mute.wav" if os.name == "posix" else corpus / "mute.wav")
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    run("report", tmp_path / "out", "--reference", REFERENCE)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert MARKUP in page.locator(".card").first.locator(".words button").all_text_contents()
    assert (page.locator("script").count(), page.locator("b").count()) == (1, 0)

    card, word = page.locator(".card", has_text=FIRST), ctm(tmp_path / "out")[FIRST][4]
    assert card.locator(".reference button").all_text_contents() == text_of().split()
    audio = card.locator("audio")
    audio.evaluate("audio => { window.done = new Promise(resolve => audio.onpause = resolve) }")
    card.locator(".words button").nth(4).click()
    page.evaluate("window.done")
    start, end = audio.evaluate("audio => [audio.played.start(0), audio.played.end(0)]")
    assert start == pytest.approx(word.start, abs=0.002)
    assert end >= word.end - 0.002


@pytest.mark.parametrize(("folder", "words"), [("dataset", "one-letter words"), ("run", "learning_rate")])
def test_the_other_reports_show_their_pictures(folder, words, page, demo):
    page.goto((demo / folder / "report.html").as_uri())
    assert words in page.inner_text("body")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert widths
    assert all(widths)


def test_a_large_corpus_stays_small_and_says_how_it_chose(demo):
    path = demo / "run/aligned/report.html"
    assert path.stat().st_size < 20e6
    assert f"of {len(NAMES)} utterances are shown with sound" in path.read_text(encoding="utf-8")
    ranked = [alignment_page._Candidate(number / 1e5, number, 20.0 * 52_000) for number in range(100_000)]
    worst, others = alignment_page._choose(ranked, alignment_page._MEDIA_BYTES)
    assert worst == ranked[: len(worst)]
    assert max(others) == ranked[-1]
    assert 5 < len(worst + others) <= 13e6 / (20 * 52_000)


def test_audio_that_has_gone_is_named_and_the_rest_is_shown(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    (corpus / f"{FIRST}.wav").unlink()
    run("report", tmp_path / "out")
    text = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (text.count("No sound:"), text.count("<audio")) == (1, 5)
    assert "not an alignment folder" in refusal("report", corpus)
