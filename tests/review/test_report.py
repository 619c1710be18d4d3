import os
import shutil

import numpy as np
import pytest

from segtrain.base.records import Interval
from segtrain.review.reports import alignment_page
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    ctm,
    joined,
    refusal,
    run,
    samples_of,
    text_of,
    write,
    write_wave,
)
from tests.reviewing import OFFLINE_AUDIO, rendered_sound

MARKUP = '<script>document.title="ran"</script><img/src=x>'


def test_a_clicked_word_is_rendered_to_the_sample_and_markup_stays_text(page, corpus, aligner, tmp_path):
    write(corpus / f"{NAMES[1]}.lab", f"{text_of(NAMES[1])} {MARKUP}")
    write_wave(corpus / "<i>mute.wav" if os.name == "posix" else corpus / "mute.wav")
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    run("report", tmp_path / "out", "--reference", REFERENCE)
    page.add_init_script(OFFLINE_AUDIO)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert MARKUP in page.locator(".card").first.inner_text()
    assert (page.locator("script").count(), page.locator("img, td i").count()) == (2, 0)

    card, word = page.locator(".card", has_text=FIRST), ctm(tmp_path / "out")[FIRST][4]
    card.locator(".words button").nth(4).click()
    assert card.locator(".reference button").all_text_contents() == text_of().split()
    samples = 0.9 * samples_of() / abs(samples_of()).max()
    expected = samples[round(word.start * RATE) : round(word.end * RATE)]
    heard = rendered_sound(page)
    assert heard[: len(expected)] == pytest.approx(expected, abs=3e-4)
    assert not heard[len(expected) :].any()


def test_the_view_follows_a_long_utterance_and_the_button_stops_it(page, aligner, tmp_path):
    samples, _, _ = joined(NAMES[:5])
    write_wave(tmp_path / "corpus/long.wav", samples)
    write(tmp_path / "corpus/long.lab", " ".join(map(text_of, NAMES[:5])))
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")
    run("report", tmp_path / "out")
    page.add_init_script('Object.defineProperty(AudioContext.prototype, "currentTime", { get: () => window.now ?? 0 })')
    page.goto((tmp_path / "out/report.html").as_uri())
    page.get_by_role("button", name="Play").click()
    page.wait_for_selector("button.playing")
    word = ctm(tmp_path / "out")["long"][-3]
    page.evaluate(f"window.now = {word.middle}")
    page.wait_for_selector(f'.words button[title*="{word.start:.3f} to"]')
    page.get_by_role("button", name="Stop").click()
    assert (page.locator(".cursor").is_hidden(), page.inner_text(".whole")) == (True, "Play")


def test_every_utterance_can_be_found_and_the_list_is_a_few_tabs_away(page, demo, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment_page, "_MOST_SHOWN", 30)
    shutil.copytree(demo / "run/aligned", tmp_path / "out", ignore=shutil.ignore_patterns("report.html"))
    run("report", tmp_path / "out")
    page.goto((tmp_path / "out/report.html").as_uri())
    assert f"30 of {len(NAMES)} utterances are shown" in page.inner_text("#choice")
    assert sorted(page.locator("h3 .text, td.text").all_text_contents()) == NAMES
    page.focus("#filter")
    for key in ("Tab", "ArrowDown", "Tab"):
        page.keyboard.press(key)
    assert page.locator("tr button:focus").count() == 1
    page.fill("#filter", NAMES[77])
    assert page.locator(".findable:visible").count() == 1


@pytest.mark.parametrize(("folder", "words"), [("dataset", "not letters of your transcript"), ("run", "It went well")])
def test_the_other_reports_explain_themselves_and_have_a_dark_theme(folder, words, page, demo):
    page.goto((demo / folder / "report.html").as_uri())
    assert words in page.inner_text("body")
    assert demo.name in page.title()
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert widths
    assert all(widths)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 31)"


def test_a_run_that_went_badly_says_so_first(corpus, tmp_path):
    for name in NAMES[:3]:
        write(corpus / f"{name}.lab", "far too many words " * 50)
    run("run", corpus, "-o", tmp_path / "results", *QUICK)
    page = (tmp_path / "results/run/report.html").read_text(encoding="utf-8")
    assert page.index("It needs a look") < page.index("Read the reasons") < page.index("learning_rate")


def test_a_large_corpus_stays_small_and_shows_the_worst_and_some_others(demo):
    path = demo / "run/aligned/report.html"
    assert path.stat().st_size < 20e6
    ranked = np.arange(100_000)[::-1]
    extents = [Interval(0, 20 * 52_000 / alignment_page._MEDIA_BYTES_A_SECOND)] * len(ranked)
    worst, others = alignment_page._choose(ranked, extents, alignment_page._MEDIA_BYTES)
    assert list(worst) == list(ranked[: len(worst)])
    assert ranked[-1] in others
    assert 5 < len(worst) + len(others) <= 15e6 / (20 * 52_000)


def test_audio_that_has_gone_is_named_and_the_rest_is_shown(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    (corpus / f"{FIRST}.wav").unlink()
    run("report", tmp_path / "out")
    text = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (text.count("No sound:"), text.count("<audio")) == (1, 5)
    assert "not an alignment folder" in refusal("report", corpus)
