"""The word search of the editor, the reports and the dictionary, in Chromium."""

import pytest

from segtrain.base.settings import TextSettings
from segtrain.pages import _import_map
from segtrain.text.pronunciation import Pronouncer
from tests.helpers import VERBATIM, run, write, write_wave
from tests.reviewing import Server

expect = pytest.importorskip("playwright.sync_api").expect

TEXTS = {
    "other/echo_01": "The ferry leaves the old harbour, è’ said",
    "other/echo_02": "the boat goes at eight and then “He” waves to a dog",
    "a/take_01": "O she said e there were others",
    "a/take_02": "we saw 北京大学 then",
}


@pytest.fixture(scope="module")
def out(aligner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    for name, text in TEXTS.items():
        write_wave(folder / f"corpus/{name}.wav"), write(folder / f"corpus/{name}.lab", text)
    run("align", folder / "corpus", "--model", aligner, "-o", folder / "out", VERBATIM)
    run("report", folder / "out")
    run("export", folder / "out", "--to=dictionary", "-o", folder / "words")
    return folder / "out"


# A query, the utterances that it finds, and what is marked in them.
SEARCHES = [
    ("he", ["other/echo_02"], ["“He”"]),
    ("o", ["a/take_01"], ["O"]),
    ("è'", ["other/echo_01"], ["è’"]),
    ("e\u0300", ["other/echo_01"], ["è’"]),
    ("e", ["a/take_01"], ["e"]),
    ("a", ["other/echo_02"], ["a"]),
    ("a:", ["a/take_01", "a/take_02"], []),
    ("harbour férry", ["other/echo_01"], ["ferry", "harbour,"]),
    ("harb", ["other/echo_01"], ["harbour,"]),
    ("*he said", ["a/take_01", "other/echo_01"], ["The", "said", "said", "she", "the"]),
    ("ech", [], []),
    ("echo boat", ["other/echo_02"], ["boat"]),
    ("ke_0", ["a/take_01", "a/take_02"], []),
    ("京大", ["a/take_02"], ["京", "大"]),
    ("大京", [], []),
]


def check_searches(page, field, names, marks):
    for query, found, marked in SEARCHES:
        page.fill(field, query)
        assert sorted(page.locator(names).all_text_contents()) == found, query
        assert sorted(page.locator(marks).all_text_contents()) == marked, query
    page.fill(field, "")
    assert (page.locator(names).count(), page.locator("mark").count()) == (len(TEXTS), 0)


def test_a_report_finds_whole_words_and_marks_them(page, out):
    page.goto((out / "report.html").as_uri())
    before = page.locator(".text").all_text_contents()
    check_searches(page, "#filter", ".findable:visible h3 .text", ".findable:visible p mark")
    assert page.locator(".text").all_text_contents() == before
    page.fill("#filter", "harb")
    expect(page.locator("#found")).to_have_text("1 found. “harb” is only part of a word.")


def test_the_editor_finds_whole_words_and_marks_them(browser, out):
    server = Server(out)
    try:
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.goto(server.address)
        page.wait_for_selector(".strip.drawn")
        check_searches(page, "#search", "#rows .id", "#rows .said mark")
        page.fill("#search", "dog")
        expect(page.locator("#rows mark")).to_be_in_viewport(ratio=1)
        page.keyboard.press("Enter")
        expect(page.locator(".words .found")).to_have_text("dog")
    finally:
        server.kill()


def test_the_dictionary_finds_a_headword_as_the_transcript_spells_it(page, out):
    page.allowed.append("/index.html")
    page.goto((out.parent / "words/dictionary/index.html").as_uri())
    for query, headwords in [("è'", ["è"]), ("“He”", ["he"]), ("o", ["o"]), ("北京", ["京", "北"])]:
        page.fill("#filter", query)
        assert page.locator("tr.findable:visible th").all_inner_texts() == headwords
        assert page.locator("th mark").all_inner_texts() == headwords


def test_the_script_folds_words_as_the_headwords_are_folded(browser):
    tokens = [
        "È’",
        "L’eau,",
        "«ΟΔΟΣ»",
        "ka:",
        "¿Qué?",
        "İz",
        "e\u0301\u200e",
        "ʔaʼ",
        "-ing",
        "$5",
        "नहीं।",
        "好。",
        "한국",
    ]
    page = browser.new_page()
    url = _import_map("search")["imports"]["search"]
    keys = page.evaluate("async ([url, tokens]) => tokens.map((await import(url)).keyOf)", [url, tokens])
    assert keys == list(map(Pronouncer(TextSettings()).key, tokens))
