"""The review of a search's hits in Chromium."""

from pathlib import Path

import pytest

from segtrain.base.records import Hit
from tests.browsing import HeldRequests, press
from tests.helpers import REFERENCE, ctm, recipe, run, tiers_of, write
from tests.searching import HITS, ONE, decisions_in, table, write_search

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["tests.editor_fixtures"]

MARKUP = '<img/src=x/onerror="document.title=1">'
NOTE_PLAYING = """
const start = AudioBufferSourceNode.prototype.start;
window.played = [];
AudioBufferSourceNode.prototype.start = function () { played.push(this.buffer.duration.toFixed(2)); start.call(this); };
"""


def expect_played(page, seconds):
    page.wait_for_function("seconds => played.at(-1) === seconds", arg=f"{seconds:.2f}")


def test_the_manuals_recipe_leads_from_a_word_list_to_elan_and_a_dictionary(tab, serve, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus.rename("more-recordings")
    word = max(ctm(REFERENCE)[ONE], key=lambda one: len(one.label))
    write(Path("words.txt"), word.label)
    search, (_, *review), export = recipe("untranscribed.md", "Confirming hits")
    run(*search)
    server = serve(*review)
    page = tab(server)
    press(page, "y", "Shift+N")
    expect(page.get_by_role("status").first).to_contain_text("All hits are decided")
    assert "segtrain export found --to eaf --to dictionary" in server.stop()
    run(*export)
    (hit,) = tiers_of(Path(f"confirmed/{ONE}.eaf"))["confirmed hits"]
    assert (hit.label, hit.middle) == (word.label, pytest.approx(word.middle, abs=0.1))
    assert len(table(Path("confirmed/dictionary/clips.csv"))) == 1


def test_keys_and_the_mouse_decide_play_and_undo(tab, serve, corpus, tmp_path):
    found = write_search(tmp_path / "found", corpus, [*HITS, Hit(MARKUP, ONE, 1, 1.25, 0.5)])
    page = tab(serve(found), script=NOTE_PLAYING)
    facts = page.locator("#facts")
    press(page, "Space")
    expect_played(page, 0.5 + 0.4 + 0.7)
    press(page, "c", "y")
    expect(facts).to_contain_text("Hit 2 of 4, score 0.80")
    # The key N of a Russian keyboard.
    page.locator("#rows").dispatch_event("keydown", {"key": "т", "code": "KeyN"})
    expect_played(page, 0.3)
    expect(page.get_by_role("listbox", name="Hits of water")).to_be_focused()
    expect(page.locator("#rows")).to_have_attribute("aria-activedescendant", "hit-2")
    page.get_by_role("button", name="Reject the rest").click()
    expect_played(page, 0.7)
    expect(page.locator("#message")).to_have_text("water: 2 hits rejected. Now: fresh water.")
    expect(page.locator("#queries option").first).to_have_text("water\u200e: done, 1 confirmed")
    press(page, "Control+z")
    expect(facts).to_contain_text("Hit 3 of 4")
    assert decisions_in(found) == [("water", 0.5, "confirmed"), ("water", 1.0, "rejected")]

    page.locator("#queries option").last.click()
    expect_played(page, 0.25)
    expect(page.locator("#query")).to_have_text(MARKUP)
    press(page, "y", "/")
    expect(page.locator("#queries")).to_be_focused()
    press(page, "f", "Enter")
    expect(page.locator("#query")).to_have_text("fresh water")
    page.locator("#hit-1").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#tally")).to_have_text("In all: 3 confirmed, 1 rejected, 3 left")
    assert decisions_in(found)[2:] == [("fresh water", 0.7, "confirmed"), (MARKUP, 1.0, "confirmed")]


def test_another_tabs_decision_and_a_failed_save_are_told_and_stop_the_keys_that_wait(tab, serve, corpus, tmp_path):
    found = write_search(tmp_path / "found", corpus)
    server = serve(found)
    page, other = tab(server), tab(server)
    press(other, "n")
    expect(other.locator("#facts")).to_contain_text("Hit 2")
    held = HeldRequests(page, "**/decision?*")
    press(page, "y", "y")
    held.release()
    expect(page.get_by_role("alert")).to_contain_text("Not saved. Another tab or program has rejected this hit")
    expect(page.locator("#state")).to_have_text("rejected")
    assert decisions_in(found) == [("water", 0.5, "rejected")]
    press(page, "ArrowDown", "ArrowDown", "y")
    expect(page.locator("#facts")).to_contain_text("Hit 4")
    press(other, "y")
    expect(other.locator("#facts")).to_contain_text("Hit 4")

    assert "2 confirmed, 1 rejected and 3 undecided" in server.stop()
    press(page, "y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. segtrain review does not answer")
    expect(page.locator("#facts")).to_contain_text("Hit 4")
    assert [decision for *_, decision in decisions_in(found)] == ["rejected", "confirmed", "confirmed"]
