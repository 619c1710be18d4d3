"""Typing in the editor, in Chromium: it never runs a command, and is never lost."""

import pytest

from tests.browsing import HeldRequests, labels, press, stored
from tests.helpers import FIRST, NAMES, text_of

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["tests.editor_fixtures"]
WORDS = text_of().split()


def retype_first_word(page, word):
    press(page, "ArrowRight", "ArrowRight", "Enter")
    page.keyboard.type(word)


def test_typing_goes_on_during_the_alignment_and_after_it(tab, review):
    page = tab(review)
    aligning = HeldRequests(page, "**/realign?*")
    press(page, "Enter", "Control+End")
    page.keyboard.type(" my")
    press(page, "Enter")
    page.keyboard.type(" camp")
    aligning.release()
    expect(page.locator(".words button").last).to_have_text("my", timeout=60_000)
    page.keyboard.type(" mark")
    expect(page.locator("#transcript")).to_have_value(f"{text_of()} my camp mark")
    expect(page.locator("#saved")).to_contain_text("not saved")
    press(page, "Enter")
    assert labels(stored(page, review.folder)) == [*WORDS, "my", "camp", "mark"]

    page.click("#play")
    page.locator(".words button").nth(1).click()
    page.keyboard.type(" cream")
    page.click("#id")
    page.keyboard.type(" jam")
    press(page, "Control+Enter")
    expect(page.locator("#id")).not_to_have_text(FIRST)
    record = stored(page, review.folder)
    assert (labels(record)[-3:], record.is_checked) == (["mark", "cream", "jam"], True)


def test_a_second_enter_during_the_alignment_is_kept_and_escape_takes_nothing_that_was_entered(tab, review):
    page = tab(review)
    aligning = HeldRequests(page, "**/realign?*")
    retype_first_word(page, "One")
    press(page, "Enter", "s", "Enter", "Escape", "c")
    aligning.release()
    expect(page.locator("#id")).not_to_have_text(FIRST, timeout=60_000)
    record = stored(page, review.folder)
    assert (labels(record), record.is_checked) == (["Ones", *WORDS[1:]], True)


def test_typing_that_escape_took_back_can_be_brought_back(tab, review):
    page = tab(review)
    retype_first_word(page, "One")
    press(page, "Escape")
    expect(page.locator("#transcript")).to_have_value(text_of())
    page.get_by_role("button", name="Bring it back").click()
    press(page, "Enter")
    assert labels(stored(page, review.folder)) == ["One", *WORDS[1:]]


def test_typing_stays_with_its_utterance_when_another_is_slow_to_open(tab, review):
    page = tab(review)
    opening = HeldRequests(page, "**/utterance?*")
    page.locator(f'[data-id="{NAMES[1]}"]').click()
    retype_first_word(page, "One")
    opening.release()
    expect(page.locator("#message")).to_contain_text("not saved yet")
    press(page, "Enter")
    assert labels(stored(page, review.folder)) == ["One", *WORDS[1:]]
    assert labels(stored(page, review.folder, NAMES[1])) == text_of(NAMES[1]).split()


@pytest.mark.parametrize(("choice", "kept"), [("Keep mine", "Mine"), ("Take the other", "Theirs")])
def test_text_that_was_begun_before_another_tab_saved_is_offered_as_a_conflict(choice, kept, tab, review):
    first, second = tab(review), tab(review)
    retype_first_word(first, "Mine")
    retype_first_word(second, "Theirs")
    press(second, "Enter")
    expect(first.locator(".words button").first).to_have_text("Theirs", timeout=60_000)
    press(first, "Enter")
    expect(first.get_by_role("alert")).to_contain_text("Theirs")
    expect(first.locator("#saved")).to_have_text("Not saved")
    assert labels(stored(second, review.folder))[0] == "Theirs"
    first.get_by_role("button", name=choice).click()
    assert labels(stored(first, review.folder)) == [kept, *WORDS[1:]]
    expect(first.locator("#transcript")).to_have_value(" ".join([kept, *WORDS[1:]]))


def test_text_that_is_entered_while_a_change_is_refused_stays(tab, review):
    page = tab(review)
    page.route("**/utterance?*", lambda route: route.abort(), times=1)
    press(page, "ArrowRight", ".", "Escape")
    expect(page.locator("#saved")).to_have_text("Not saved")
    retype_first_word(page, "One")
    press(page, "Enter")
    expect(page.locator("#message")).to_contain_text("first")
    page.get_by_role("button", name="Try again").click()
    press(page, "Enter")
    assert labels(stored(page, review.folder))[0] == "One"


def test_the_enter_that_confirms_an_input_method_in_safari_submits_nothing(tab, review):
    page = tab(review)
    for field in ("#search", "#transcript"):
        page.fill(field, "に")
        page.dispatch_event(field, "keydown", {"key": "Enter", "keyCode": 229, "isComposing": False})
        expect(page.locator(field)).to_be_focused()
    expect(page.locator("#saved")).to_contain_text("not saved")
    assert page.locator(".words button").all_text_contents() == WORDS


def test_a_double_click_or_a_held_key_checks_one_utterance(tab, review):
    page = tab(review, name="")
    for count, check in enumerate([lambda: page.dblclick("#check"), lambda: page.dblclick("#check", delay=150)], 1):
        check()
        expect(page.locator("#tally")).to_have_text(f"6 listed, {count} checked")
    for _ in range(3):
        page.keyboard.down("c")
        expect(page.locator("#tally")).to_have_text("6 listed, 3 checked")
    page.keyboard.up("c")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert sum(row["checked"] for row in review.ask("rows", since="0")[1]["rows"]) == 3


def test_going_back_to_the_model_says_so_and_can_be_undone(tab, review):
    page = tab(review)
    before = stored(page, review.folder)
    press(page, "ArrowRight", ".")
    edited = stored(page, review.folder)
    press(page, "m")
    expect(page.locator("#message")).to_contain_text("model's version")
    assert stored(page, review.folder) == before != edited
    page.locator("#message").get_by_role("button", name="Undo").click()
    assert stored(page, review.folder) == edited
