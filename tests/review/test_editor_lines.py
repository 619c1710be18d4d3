"""A long recording's untranscribed stretches and speakers in the editor, in Chromium."""

import shutil

import pytest

from segtrain.alignments.reader import StoredAlignment
from tests.browsing import labels, press, stored, sweep
from tests.helpers import IN_TURN, joined, run, text_of, write, write_wave
from tests.reviewing import Server

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["tests.editor_fixtures"]

SAID = IN_TURN[:26]
UNTRANSCRIBED = [text_of(name) for name in SAID[10:13]]


@pytest.fixture(scope="module")
def lasting_talk(aligner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("talk")
    write_wave(folder / "corpus/talk.wav", joined(SAID)[0])
    turns = [f"{['Ana', 'Ben'][number % 2]}: {text_of(name)}" for number, name in enumerate(SAID)]
    write(folder / "corpus/talk.txt", "\n".join(turns[:10] + turns[13:]))
    run("align", folder / "corpus", "--model", aligner, "-o", folder / "aligned")
    server = Server(shutil.copytree(folder / "aligned", folder / "out"))
    server.folder = folder / "out"
    yield server
    server.kill()


@pytest.fixture
def talk(lasting_talk):
    """A server for a talk of Ana and Ben, in which three sentences in a row have no transcript."""
    shutil.rmtree(lasting_talk.folder)
    shutil.copytree(lasting_talk.folder.with_name("aligned"), lasting_talk.folder, copy_function=shutil.copy)
    return lasting_talk


def lines_of(page, talk):
    stored(page, talk.folder, "talk")
    return StoredAlignment(talk.folder).recording("talk").utterances


def test_a_stretch_shows_nothing_of_its_neighbour_and_is_dismissed_and_brought_back(tab, talk):
    page = tab(talk, name="")
    before = lines_of(page, talk)
    stretch = page.inner_text("#id")
    assert "untranscribed" in stretch
    expect(page.locator("#state")).to_have_text("no transcript")
    expect(page.locator("#transcript")).to_have_value("")
    expect(page.locator("#realign")).to_be_disabled()
    page.get_by_role("button", name="Dismiss", exact=True).click()
    expect(page.locator("#id")).not_to_have_text(stretch)
    row = page.locator(f'[data-id="{stretch}"]')
    expect(row).to_contain_text("dismissed")
    dismissed = lines_of(page, talk)
    assert [(line.words, line.is_checked) for line in dismissed] == [(line.words, False) for line in before]
    assert not any(line.open_stretches for line in dismissed)

    row.click()
    page.get_by_role("button", name="Bring back").click()
    assert sum(len(line.open_stretches) for line in lines_of(page, talk)) == 1

    press(page, "ArrowDown")
    expect(page.locator("#id")).not_to_have_text(stretch)
    page.fill("#search", stretch)
    press(page, "F3")
    expect(page.locator("#position")).to_contain_text("said, but not written")
    press(page, "F4")
    assert not any(line.open_stretches for line in lines_of(page, talk))


def test_a_stretch_is_typed_piece_by_piece_into_lines_of_their_own(tab, talk):
    page = tab(talk, name="")
    before = lines_of(page, talk)
    stretch = page.inner_text("#id")
    sweep(page, 0.03, 0.2)
    page.keyboard.type("Maria: After supper,")
    sweep(page, 0.2, 0.44)
    page.keyboard.type(UNTRANSCRIBED[0].removeprefix("After supper,"))
    press(page, "Enter")
    added = lines_of(page, talk)[10]
    assert (added.id, added.speaker, labels(added)) == (stretch, "Maria", UNTRANSCRIBED[0].split())

    page.keyboard.type(f" {UNTRANSCRIBED[1]}")
    press(page, "Enter")
    lines_of(page, talk)
    expect(page.locator("#rows [role=option]").nth(1)).to_contain_text("no transcript")
    press(page, "Control+Enter")
    expect(page.locator("#state")).to_have_text("no transcript")
    page.fill("#speaker", "Ana")
    press(page, "Enter")
    page.fill("#transcript", UNTRANSCRIBED[2])
    press(page, "Enter")

    lines = lines_of(page, talk)
    assert [line.words for line in lines[:10] + lines[12:]] == [line.words for line in before]
    assert [(line.speaker, line.is_checked) for line in lines[10:12]] == [("Maria", True), ("Ana", False)]
    words = lines[10].words + lines[11].words
    for text, (start, end) in zip(UNTRANSCRIBED, joined(SAID)[1][10:]):
        assert [word.label for word in words if start < word.middle < end] == text.split()
    expect(page.locator(".band.untranscribed")).to_have_count(0)
    page.select_option("#order", "corpus")
    expect(page.locator("#rows [role=option]").nth(11)).to_contain_text(UNTRANSCRIBED[2])


def test_words_that_are_typed_for_a_range_in_a_stretch_leave_the_open_line_alone(tab, talk):
    page = tab(talk, name="")
    sweep(page, 0.02, 0.44)
    page.keyboard.type(f"Ana: {UNTRANSCRIBED[0]}")
    press(page, "Enter")
    first = lines_of(page, talk)[10]
    sweep(page, 0.44, 0.69)
    page.keyboard.type(f"Ben: {UNTRANSCRIBED[1]}")
    press(page, "Enter")
    kept, second = lines_of(page, talk)[10:12]
    assert (kept.speaker, kept.words) == ("Ana", first.words)
    assert (second.id, second.speaker, labels(second)) == (page.inner_text("#id"), "Ben", UNTRANSCRIBED[1].split())


def test_a_line_is_given_to_another_speaker_and_keeps_its_times(tab, talk):
    line = StoredAlignment(talk.folder).recording("talk").utterances[2]
    page = tab(talk, line.id)
    assert page.locator("#speakers option").evaluate_all("all => all.map(one => one.value)") == ["Ana", "Ben"]

    def check_speaker(speaker):
        expect(page.locator("#facts")).to_contain_text(speaker, timeout=60_000)
        changed = lines_of(page, talk)[2]
        assert (changed.id, changed.speaker, changed.words) == (line.id, speaker, line.words)

    press(page, "s", *"ben", "Enter")
    check_speaker("Ben")
    press(page, "Escape", "Enter", "Control+Home")
    expect(page.locator("#speaker")).to_have_value("Ben")
    page.keyboard.type("Maria: ")
    press(page, "Enter")
    check_speaker("Maria")
    expect(page.locator("#transcript")).to_have_value(text_of(SAID[2]))
    press(page, "Escape", "Control+z", "Control+z")
    check_speaker("Ana")


def test_a_speaker_who_is_talking_already_is_refused_and_another_can_be_named(tab, talk):
    first, second, *_ = StoredAlignment(talk.folder).recording("talk").utterances
    _, early = talk.ask("utterance", id=second.id)
    early["words"][0]["start"] = first.words[-1].middle
    assert talk.ask("utterance", early | {"units": []}, id=second.id)[0] == 200
    page = tab(talk, second.id)
    press(page, "s", *"Ana", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("overlaps")
    page.fill("#speaker", "Maria")
    press(page, "Enter")
    assert lines_of(page, talk)[1].speaker == "Maria"
