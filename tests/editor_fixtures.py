"""Tabs and a server for the editor's tests, which name this module in `pytest_plugins`."""

import shutil
from urllib.parse import quote

import pytest

from tests.helpers import CORPUS, FIRST, NAMES, run, text_of, write, write_wave
from tests.reviewing import Server


@pytest.fixture
def tab(browser):
    """Opens the editor at an utterance. No tab may raise an error, or ask for anything but its own server."""
    problems = []

    def opened(server, name=FIRST, script=""):
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.on("pageerror", problems.append)
        page.on("request", lambda one: one.url.startswith((server.root, "data:")) or problems.append(one.url))
        page.add_init_script(script)
        page.goto(f"{server.address}#{quote(name)}")
        page.wait_for_selector(".strip.drawn")
        return page

    yield opened
    assert problems == []


@pytest.fixture(scope="session")
def lasting_review(aligner, tmp_path_factory):
    """One server for many tests, since each takes seconds to load its model."""
    folder = tmp_path_factory.mktemp("review")
    for name in NAMES[:3] + NAMES[-1:]:
        audio = write_wave(folder / f"corpus/{name}.wav", name)
        shutil.copy(CORPUS / f"{name}.lab", audio.parent)
    # The list goes by doubt, and others must follow the first utterance, however sure the model is of it.
    for twin in ("twin/1", "twin/2"):
        write_wave(folder / f"corpus/{twin}.wav"), write(folder / f"corpus/{twin}.lab", text_of())
    run("align", folder / "corpus", "--model", aligner, "-o", folder / "out")
    server = Server(folder / "out")
    server.folder = folder / "out"
    yield server
    server.kill()


@pytest.fixture
def review(lasting_review):
    """A server and its `folder`, with six utterances as the model left them."""
    for row in lasting_review.ask("rows")[1]["rows"]:
        _, utterance = lasting_review.ask("utterance", id=row["id"])
        if utterance["edited"] or utterance["checked"]:
            assert lasting_review.ask("utterance", utterance | utterance["model"], id=row["id"])[0] == 200
    return lasting_review
