"""The editor's ranges, playback and menus, in Chromium."""

import pytest

from tests.browsing import labels, press, stored, sweep
from tests.helpers import NAMES, edges
from tests.reviewing import OFFLINE_AUDIO, rendered_sound

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["tests.editor_fixtures"]


def test_realign_leaves_a_range_alone_and_another_command_moves_the_words_into_it(tab, review):
    page = tab(review)
    before = stored(page, review.folder)
    sweep(page, 0.2, 0.8)
    with page.expect_response("**/realign?*", timeout=90_000):
        page.click("#realign")
    expect(page.locator("#message")).not_to_contain_text("Aligning")
    assert edges(stored(page, review.folder).words) == pytest.approx(edges(before.words), abs=0.03)

    page.get_by_role("button", name="Move into range").click()
    expect(page.locator("#message")).to_contain_text("moved into")
    moved = stored(page, review.folder)
    assert labels(moved) == labels(before)
    assert 0.19 * before.end < moved.words[0].start < moved.words[-1].end < 0.81 * before.end


def test_a_range_is_chosen_by_keyboard(tab, review):
    page = tab(review)
    words = stored(page, review.folder).words
    press(page, *["ArrowRight"] * 4, "[", *["ArrowRight"] * 3, "]")
    start, end = words[1].start, words[2].end
    expect(page.locator("#position")).to_contain_text(f"{start:.3f} to {end:.3f} s")
    press(page, "Shift+ArrowRight", "[", ",")
    expect(page.locator("#position")).to_contain_text(f"{start - 0.01:.3f} to {end + 0.05:.3f} s")
    assert stored(page, review.folder).words == words


def test_a_range_is_chosen_by_ear(tab, review):
    clock = 'Object.defineProperty(AudioContext.prototype, "currentTime", { get: () => window.now ?? 0 })'
    page = tab(review, script=f"{clock}; AudioContext.prototype.__defineGetter__('outputLatency', () => 0)")
    page.evaluate("AudioBufferSourceNode.prototype.start = AudioBufferSourceNode.prototype.stop = () => {}")
    press(page, "Space")
    page.wait_for_selector("button.playing")
    for time, key in [(0.5, "["), (1.25, "]")]:
        page.evaluate("time => new Promise(done => { window.now = time; requestAnimationFrame(done); })", time)
        press(page, key)
    expect(page.locator("#position")).to_contain_text("0.500 to 1.250 s")


def test_a_narrow_word_is_heard_when_it_is_clicked_and_its_edge_can_still_be_dragged(tab, review):
    page = tab(review, script=OFFLINE_AUDIO)
    word = stored(page, review.folder).words[0]
    page.add_style_tag(
        content=f"#stage {{ width: {66 + 6 * stored(page, review.folder).end / (word.end - word.start)}px }}"
    )
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")
    box = page.locator(".words button").first.bounding_box()
    assert box["width"] == pytest.approx(6, abs=1)
    middle = box["y"] + box["height"] / 2
    page.mouse.click(box["x"] + 3, middle)
    expect(page.locator("#position")).to_contain_text(f"“{word.label}” from")
    assert rendered_sound(page).any()
    page.mouse.move(box["x"] + 5, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 10, middle)
    page.mouse.up()
    assert stored(page, review.folder).words[0].end > word.end


def test_sound_is_asked_for_again_after_a_request_has_failed(tab, review):
    page = tab(review, script=OFFLINE_AUDIO)
    page.route("**/sound?*", lambda route: route.abort())
    press(page, "/", *NAMES[-1], "Enter")
    expect(page.locator("#message")).to_contain_text("does not answer")
    page.unroute("**/sound?*")
    press(page, "Space")
    page.wait_for_selector(".strip.drawn", timeout=10_000)
    assert rendered_sound(page).any()


def test_a_menu_keeps_the_focus_under_the_arrow_keys_until_escape(tab, review):
    page = tab(review)
    page.focus("#show")
    press(page, "ArrowDown", "ArrowDown")
    expect(page.locator("#show")).to_have_value("doubtful")
    expect(page.locator("#show")).to_be_focused()
    press(page, "Escape", "ArrowRight")
    expect(page.locator("#position")).to_contain_text("start of")
