"""segtrain review in Chromium."""

import http.server
import json
import os
import threading

import numpy as np
import pytest
import soundfile
import soxr

from segtrain.alignments.reader import StoredAlignment
from tests.browsing import press, stored
from tests.helpers import (
    FIRST,
    NAMES,
    contents,
    ctm,
    move_end,
    run,
    text_of,
    write,
    write_wave,
)
from tests.reviewing import OFFLINE_AUDIO, rendered_sound

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["tests.editor_fixtures"]
MARKUP = '<img/src=x/onerror="document.title=1">'


@pytest.fixture
def out(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


TO_SECOND_JOIN = ["ArrowRight"] * 5


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_clicked_word_is_rendered_to_the_sample(rate, tab, serve, corpus, aligner, tmp_path):
    audio = corpus / f"{FIRST}.wav"
    samples, _ = soundfile.read(write_wave(audio, soxr.resample(soundfile.read(audio)[0], 16_000, rate), rate))
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    page = tab(serve(tmp_path / "out"), script=OFFLINE_AUDIO)
    page.locator(".words button").nth(4).click()
    word = ctm(tmp_path / "out")[FIRST][4]
    expected = samples[int(word.start * rate + 0.5) : int(word.end * rate + 0.5)]
    heard = rendered_sound(page)
    assert heard[: len(expected)] == pytest.approx(expected, abs=1e-4)
    assert not heard[len(expected) :].any()


def test_a_tone_is_drawn_at_its_time_and_frequency(tab, serve, corpus, aligner, tmp_path):
    samples, rate = soundfile.read(corpus / f"{FIRST}.wav")
    samples *= 0.01
    samples[rate : rate + 800] += 0.5 * np.sin(2 * np.pi * 6000 * np.arange(800) / rate)
    write_wave(corpus / f"{FIRST}.wav", samples)
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    page = tab(serve(tmp_path / "out"))
    across, down = page.locator(".spectrogram").evaluate("""canvas => {
        const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const pixel = (data.indexOf(255) - 3) / 4;
        return [(pixel % width) / width, Math.floor(pixel / width) / height];
    }""")
    assert 1 <= across * len(samples) / rate <= 1.05
    assert 8000 * (1 - down) == pytest.approx(6000, abs=100)


def test_edges_are_nudged_and_dragged_saved_at_once_and_undone(tab, serve, out):
    before = StoredAlignment(out).recording(FIRST).utterances[0]
    server = serve(out)
    page = tab(server)
    press(page, *TO_SECOND_JOIN, "Shift+ArrowLeft", "Shift+ArrowLeft", ".")
    nudged = stored(page, out)
    time = round(before.words[1].end - 0.009, 3)
    assert nudged.words[1].end == nudged.words[2].start == time
    assert time in {unit.end for unit in nudged.units}

    box = page.locator(".words button").nth(4).bounding_box()
    page.mouse.move(box["x"] + box["width"], box["y"] - 60)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] - 60, steps=4)
    page.mouse.up()
    dragged = stored(page, out)
    word = before.words[4]
    assert dragged.words[4].end == pytest.approx(word.start + (word.end - word.start) / 4, abs=0.005)
    assert [unit.label for unit in dragged.units] == [unit.label for unit in before.units]
    assert all(unit.start < unit.end for unit in dragged.units)

    press(page, "Control+z")
    assert stored(page, out) == nudged
    press(page, "Control+z")
    assert stored(page, out) == before
    press(page, "Control+y")
    assert stored(page, out) == nudged
    assert "your changes to 1 utterance" in server.stop()
    assert (server.process.returncode, ctm(out)[FIRST][1].end) == (0, time)


def test_a_pause_is_opened_and_a_letter_is_moved_from_the_keyboard(tab, serve, corpus, letter_aligner, tmp_path):
    out = tmp_path / "out"  # A silent letter's share of a phone may be too short to take 5 ms from.
    run("align", corpus, "--model", letter_aligner, "-o", out)
    before = StoredAlignment(out).recording(FIRST).utterances[0]
    page = tab(serve(out))
    press(page, *TO_SECOND_JOIN, "p")
    paused = stored(page, out)
    assert (paused.words[1].end, paused.words[2].start) == (round(before.words[1].end - 0.05, 3), before.words[2].start)
    press(page, "m", "Escape", "ArrowRight", "l", "ArrowRight", "ArrowRight", "Shift+ArrowRight")
    lettered = stored(page, out)
    assert (lettered.words, lettered.units[0].end) == (before.words, round(before.units[0].end + 0.005, 3))


def test_the_list_leads_by_doubt_and_a_wrong_transcript_is_fixed_and_checked(tab, serve, corpus, aligner, tmp_path):
    wrong = NAMES[2]
    write(corpus / f"{wrong}.lab", text_of(NAMES[9]))
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    page = tab(serve(tmp_path / "out"), name="")
    expect(page.locator("#id")).to_have_text(wrong)
    press(page, "Enter")
    page.fill("#transcript", text_of(wrong))
    page.locator("#rows").get_by_role("option").nth(3).click()
    expect(page.locator("#message")).to_contain_text("not saved yet")
    press(page, "Enter")
    expect(page.locator(".words button")).to_have_text(text_of(wrong).split(), timeout=90_000)
    press(page, "Escape", "c")
    expect(page.locator("#id")).not_to_have_text(wrong)
    record = stored(page, tmp_path / "out", wrong)
    assert (record.utterance.text, record.is_checked) == (text_of(wrong), True)
    expect(page.locator("#tally")).to_have_text("6 listed, 1 checked")

    press(page, "/")
    page.keyboard.type("AWB férry")
    press(page, "Enter")
    expect(page.locator("#id")).to_have_text(FIRST)
    press(page, "Control+z")
    expect(page.locator("#id")).to_have_text(wrong)
    assert not stored(page, tmp_path / "out", wrong).is_checked


def test_two_tabs_do_not_overwrite_each_other(tab, serve, out):
    server = serve(out)
    first, second = tab(server), tab(server)
    second.route("**/rows?*", lambda _: None)  # So that it does not hear of the other's change.
    press(first, *TO_SECOND_JOIN, "Shift+ArrowLeft")
    of_first = stored(first, out)
    press(second, *TO_SECOND_JOIN, "Shift+ArrowRight")
    expect(second.locator("#saved")).to_have_text("Not saved")
    assert StoredAlignment(out).recording(FIRST).utterances == [of_first]
    second.get_by_role("button", name="Keep mine").click()
    time = stored(second, out).words[1].end
    assert time == round(of_first.words[1].end + 0.01, 3)
    expect(first.locator("#position")).to_contain_text(f"{time:.3f} s", timeout=20_000)
    expect(first.locator("#undo")).to_be_disabled()


def test_an_older_copy_that_has_its_own_edit_of_an_edge_is_noticed_and_can_be_taken_back(tab, serve, out):
    grid = out / f"textgrids/{FIRST}.TextGrid"
    in_praat = grid.read_bytes()
    page = tab(serve(out))
    press(page, *TO_SECOND_JOIN, "Shift+ArrowLeft")
    mine = stored(page, out)
    move_end(write(grid, in_praat), seconds=0.03)
    expect(page.get_by_role("alert")).to_contain_text("saved over your changes", timeout=20_000)
    page.get_by_role("button", name="Restore mine").click()
    expect(page.get_by_role("alert")).to_be_hidden(timeout=20_000)
    assert stored(page, out) == mine


def test_a_server_that_is_killed_in_mid_edit_leaves_whole_files_and_the_page_says_so(tab, serve, out):
    before = ctm(out)[FIRST][1].end
    server = serve(out)
    page = tab(server)
    press(page, *TO_SECOND_JOIN, ",")
    stored(page, out)
    page.on("request", lambda request: request.method == "POST" and server.kill())
    press(page, *[","] * 20)
    expect(page.locator("#saved")).to_have_text("Not saved")
    expect(page.get_by_role("alert")).to_contain_text("Start it again")
    time = StoredAlignment(out).recording(FIRST).utterances[0].words[1].end
    assert round(before - 0.021, 3) < time <= round(before - 0.001, 3)

    page = tab(serve(out))
    press(page, *TO_SECOND_JOIN, ",")
    assert stored(page, out).words[1].end == round(time - 0.001, 3)


def test_a_browser_gets_nothing_without_the_token_or_from_another_origin(browser, serve, out):
    server = serve(out)
    _, utterance = server.ask("utterance", id=FIRST)
    before = contents(out)
    page = browser.new_page()
    assert page.goto(server.root).status == 403

    class EmptyPage(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), EmptyPage) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    url = f"{server.root}utterance?token={server.token}&id={FIRST}"
    outcomes = page.evaluate(
        "([url, body]) => Promise.allSettled([fetch(url), fetch(url, { method: 'POST', body })])",
        [url, json.dumps(utterance | {"checked": True})],
    )
    assert [outcome["status"] for outcome in outcomes] == ["rejected", "rejected"]
    assert contents(out) == before
    assert server.ask("utterance", utterance | {"checked": True}, id=FIRST)[0] == 200


def test_markup_in_words_and_file_names_stays_text(tab, serve, corpus, aligner, tmp_path):
    name = "<b>x&y#1" if os.name == "posix" else "x&y#1"
    write_wave(corpus / f"{name}.wav"), write(corpus / f"{name}.lab", f"{MARKUP} {text_of()}")
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    page = tab(serve(tmp_path / "out"), name)
    expect(page.locator("#id")).to_have_text(name)
    expect(page.locator("#rows")).to_contain_text(MARKUP)
    expect(page.locator("#transcript")).to_have_value(f"{MARKUP} {text_of()}")
    press(page, "ArrowRight", "ArrowRight")
    expect(page.locator("#position")).to_contain_text(MARKUP)
    assert page.locator("img, b").count() == 0
