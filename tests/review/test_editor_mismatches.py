"""Going through mismatches in the editor and the report, and settling them, in Chromium."""

import re
import shutil

import pytest

from segtrain.review.reports import alignment_page
from tests.browsing import HeldRequests, labels, press, stored
from tests.helpers import IN_TURN, run, text_of
from tests.mismatching import Talk
from tests.reviewing import Server

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["tests.editor_fixtures"]

MARKUP = "<b>wasps</b>"
LOOSE = f"""ANA: The ferry big zebra leaves the harbour dawn.
BEN: My neighbour keeps {MARKUP} behind her garden shed.
ANA: {text_of(IN_TURN[2])}"""
LISTENING = """
AudioBufferSourceNode.prototype.start = function () { window.seconds = this.buffer.duration; };
AudioBufferSourceNode.prototype.stop = () => {};
HTMLMediaElement.prototype.play = function () { window.played = this.src; return Promise.resolve(); };
"""


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    talk = Talk(tmp_path_factory.mktemp("loose"), IN_TURN[:3])
    talk.align(LOOSE)
    return talk


@pytest.fixture(scope="module")
def lasting_server(loose):
    folder = shutil.copytree(loose.out, loose.out.with_name("reviewed"))
    server = Server(folder)
    server.folder = folder
    yield server
    server.kill()


@pytest.fixture
def server(lasting_server, loose):
    shutil.rmtree(lasting_server.folder)
    shutil.copytree(loose.out, lasting_server.folder, copy_function=shutil.copy)
    return lasting_server


def go_to(page, words, key="F3"):
    press(page, key)
    expect(page.locator("#position")).to_contain_text(words)


def test_each_kind_is_shown_heard_and_accepted(tab, server, loose):
    page = tab(server, name="", script=LISTENING)
    expect(page.locator(".mismatch-count")).to_have_text(["≠ 2", "≠ 1"])
    expect(page.locator(".marker")).to_have_text(["not said: big zebra", "no transcript"])
    expect(page.locator("#marked .unsaid s")).to_have_text("big zebra")
    page.select_option("#show", "mismatches")
    expect(page.locator("#tally")).to_contain_text("2 of 3 listed")

    go_to(page, "“big zebra” is written, but not said")
    press(page, "Space")
    assert page.wait_for_function("window.seconds").json_value() == pytest.approx(1.2, abs=0.1)
    press(page, "F2")
    line = stored(page, server.folder, "talk")
    assert (labels(line)[1:3], line.words[1].end) == (["ferry", "leaves"], line.words[2].start)

    go_to(page, "said, but not written")
    press(page, "F2")
    page.keyboard.type("shortly after")
    press(page, "Enter")
    line = stored(page, server.folder, "talk")
    assert (line.utterance.text, line.status) == (text_of(), "ok")
    assert line.words[5].end == pytest.approx(loose.truth[5].end, abs=0.05)
    expect(page.locator("#state")).to_have_text("ok")

    go_to(page, MARKUP)
    expect(page.locator(".marker s")).to_have_text(MARKUP)
    page.keyboard.type("bees")  # B would play, and S change the speaker.
    press(page, "F3")
    expect(page.locator("#message")).to_contain_text("not saved yet")
    press(page, "Enter")
    line = stored(page, server.folder, "talk", 1)
    assert (line.utterance.text, line.status, line.speaker) == (text_of(IN_TURN[1]), "ok", "BEN")
    expect(page.locator("#mismatch-tally")).to_have_text("0 mismatches left")
    press(page, "F3")
    expect(page.locator("#message")).to_contain_text("No mismatch is left")


def test_each_kind_is_dismissed_and_each_step_is_undone(tab, server, loose):
    page = tab(server, name="")
    before = [stored(page, server.folder, "talk", number) for number in range(2)]
    page.locator("#marked .unwritten").click()
    page.get_by_role("button", name="Dismiss: nothing to type").click()
    assert stored(page, server.folder, "talk").unwritten == []

    go_to(page, MARKUP)
    aligning = HeldRequests(page, "**/realign?*")
    press(page, "F4", "F2")
    aligning.release()
    expect(page.locator("#message")).to_contain_text("is said", timeout=60_000)
    line = stored(page, server.folder, "talk", 1)
    assert (labels(line), line.status) == (labels(before[1]), "ok")
    assert line.words[3].middle == pytest.approx(loose.truth[11].middle, abs=0.1)

    go_to(page, "big zebra", "Shift+F3")
    press(page, "F4")
    expect(page.locator("#state")).to_have_text("ok")
    line = stored(page, server.folder, "talk")
    assert (line.words[0], line.words[5:]) == (before[0].words[0], before[0].words[5:])
    assert (line.words[1].start, line.words[4].end) == (before[0].words[1].start, before[0].words[4].end)

    for count in ("1 mismatch", "2 mismatches", "3 mismatches"):
        press(page, "Control+z")
        expect(page.locator("#mismatch-tally")).to_have_text(f"{count} left")
    assert [stored(page, server.folder, "talk", number) for number in range(2)] == before


def test_the_report_leads_through_its_cards_and_rows_and_a_search_keeps_the_marks(page, loose, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment_page, "_MOST_SHOWN", 2)
    run("report", shutil.copytree(loose.out, tmp_path / "out"))
    page.allowed.append("/talk.wav")
    page.add_init_script(LISTENING)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert re.search(r"not said: 3\.\s+Sound without a transcript: 1 s in 2 places", page.inner_text("body"))

    press(page, "n")
    expect(page.locator(".marker.current")).to_have_text("not said: big zebra")
    assert page.wait_for_function("window.seconds").json_value() == pytest.approx(1.1, abs=0.15)
    press(page, "Shift+N")
    expect(page.locator("#tour-status")).to_have_text("3 of 3")
    expect(page.locator("tr .current s")).to_have_text(MARKUP)
    times = page.evaluate("window.played").partition("#t=")[2].split(",")
    assert list(map(float, times)) == pytest.approx([loose.truth[11].start - 0.6, loose.truth[11].end + 0.6])

    page.fill("#filter", "zebra dawn")
    assert page.locator("mark").all_text_contents() == ["zebra", "dawn."]
    expect(page.locator(".text s mark")).to_have_text("zebra")
    page.get_by_role("button", name="Previous mismatch").click()
    expect(page.locator("#tour-status")).to_have_text("2 of 2")
