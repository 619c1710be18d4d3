"""The pages of a run, a dataset and a search are true, and say what to do."""

import shlex
import shutil

import pytest

from tests.helpers import CORPUS, FIRST, IN_TURN, QUICK, REFERENCE, joined, move_end, run, text_of, write, write_wave
from tests.mismatching import Talk


def opened(page, folder):
    page.goto((folder / "report.html").as_uri())
    return page.inner_text("body")


def test_a_moved_runs_page_names_no_old_place_and_its_commands_work(page, corpus, tmp_path, monkeypatch):
    run("run", corpus, "-o", tmp_path / "first place", *QUICK)
    moved = (tmp_path / "first place").rename(tmp_path / "second place") / "run"
    for _ in ("as it was written", "written again"):
        text = opened(page, moved)
        assert "first place" not in text.partition("\n")[2]
        assert str(moved) in text
        run("report", moved)

    commands = {command.split()[1]: command for command in page.locator("li code").all_text_contents()}
    monkeypatch.chdir(moved)
    run(*shlex.split(commands["export"])[1:-1], tmp_path / "elan")
    run(*shlex.split(commands["align"].replace("CORPUS", str(corpus)))[1:-1], tmp_path / "more")
    run(*shlex.split(commands["report"])[1:])
    move_end(moved / f"aligned/textgrids/{FIRST}.TextGrid", seconds=-0.005)
    assert "constrained 1 utterance" in run(*shlex.split(commands["train"])[1:]).stdout

    shutil.rmtree(moved.parent / "dataset")
    run("report", moved)
    assert all(part in opened(page, moved) for part in ("segtrain train DATASET", "no longer at"))


def test_a_run_with_much_untranscribed_sound_did_not_simply_go_well(page, demo, tmp_path):
    folder = shutil.copytree(demo / "run", tmp_path / "run", ignore=shutil.ignore_patterns("aligned"))
    names = IN_TURN[:26]
    write_wave(tmp_path / "corpus/talk.wav", joined(names)[0])
    write(tmp_path / "corpus/talk.txt", "\n".join(map(text_of, names[:6] + names[20:])))
    run("align", tmp_path / "corpus", "--model", folder, "-o", folder / "aligned")
    run("report", folder)
    opened(page, folder)
    assert page.inner_text(".verdict").startswith("It needs a look: 12 of 12 utterances are ok")
    assert " s in 1 place" in page.inner_text(".verdict")
    assert "transcript" in page.locator("li").first.inner_text()
    assert "more speech" not in page.inner_text("ul")


@pytest.mark.parametrize(("extra", "opening"), [("zebra", "It went well"), ("zebra " * 8, "It needs a look")])
def test_a_run_and_its_dataset_are_judged_by_their_words_and_not_by_their_lines(extra, opening, demo, tmp_path):
    folder = shutil.copytree(demo / "run", tmp_path / "run", ignore=shutil.ignore_patterns("aligned"))
    talk = Talk(tmp_path, IN_TURN[:2])
    talk.out = folder / "aligned"
    talk.align(f"ANA: {text_of()} {extra}\nBEN: {text_of(IN_TURN[1])}")
    run("prep", talk.corpus, "-o", tmp_path / "dataset", "--times", talk.out, "--set=segments.max_frames=90")
    run("report", folder), run("report", tmp_path / "dataset")
    of_run, of_dataset = ((one / "report.html").read_text(encoding="utf-8") for one in (folder, tmp_path / "dataset"))
    assert f"{opening}: 1 of 2 utterances are ok" in of_run
    assert f"with {len(extra.split())} unsaid" in of_run
    assert "zebra" in of_dataset
    assert (
        ("of the words are not said" in of_dataset) == ("It needs a look" in of_dataset) == (opening != "It went well")
    )


@pytest.mark.parametrize(
    ("setting", "finding", "remedy"),
    [
        ("segments.max_frames=30", "of the words are clipped", "--set segments.max_frames="),
        ("segments.max_words=3", "of the words are dropped", "--set segments.max_words=null"),
    ],
)
def test_a_dataset_that_loses_much_says_so_and_its_remedy_helps(setting, finding, remedy, page, corpus, tmp_path):
    command = "prep", corpus, "-o", tmp_path / "dataset", "--times", REFERENCE
    run(*command, "--set", setting), run("report", tmp_path / "dataset")
    opened(page, tmp_path / "dataset")
    assert finding in page.inner_text(".verdict.doubtful")
    option = page.locator("li code").first.inner_text()
    assert option.startswith(remedy)
    run(*command, *option.split()), run("report", tmp_path / "dataset")
    opened(page, tmp_path / "dataset")
    assert "ready" in page.inner_text(".verdict.ok")


def test_a_dataset_that_skipped_much_says_so(page, corpus, tmp_path):
    write(corpus / "broken.wav", b"junk"), write(corpus / "broken.lab", "hi")
    run("prep", corpus, "-o", tmp_path / "dataset"), run("report", tmp_path / "dataset")
    assert "segtrain train . -o" in opened(page, tmp_path / "dataset")
    assert "1 of 7 inputs" in page.inner_text(".verdict.doubtful")


def test_the_search_page_names_what_was_skipped(page, aligner, tmp_path):
    write(tmp_path / "audio/broken.wav", b"junk"), shutil.copy(CORPUS / f"{FIRST}.ogg", tmp_path / "audio")
    words = write(tmp_path / "words.txt", "ferry\n1984\n<b>2024\n")
    run("search", tmp_path / "audio", "--model", aligner, "--words", words, "-o", tmp_path / "found")
    text = opened(page, tmp_path / "found")
    assert "Not searched: 2 words and 1 recording" in page.inner_text(".verdict.doubtful")
    assert all(part in text for part in ("'1984': digits", "spell it out", "<b>2024", "broken.wav: it cannot be read"))
