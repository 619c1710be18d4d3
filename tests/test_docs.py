import re
import shlex
import shutil

import pytest
import yaml
from segtrain_cli.main import segtrain as commands

import segtrain
from segtrain.tasks.user_settings import Choices
from tests.helpers import QUICK, ROOT, run, write, write_wave

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_usage_commands_and_python_examples_run(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(corpus, "my-corpus"), shutil.copytree(corpus, "more-recordings"), write_wave(tmp_path / "story.wav")
    lines = "".join(blocks("README.md", "console")).splitlines()
    assert len(lines) > 5
    for line in lines:
        arguments = shlex.split(line.removeprefix("$ segtrain "))
        screen = run(*arguments, *QUICK * (arguments[0] in ("run", "train"))).stdout
        assert "Next" in screen or arguments[0] in ("evaluate", "export")
    for page in ("README.md", "docs/python.md", "docs/ctc.md"):
        exec("\n".join(blocks(page, "python")), {})
    assert Choices.of(str(write(tmp_path / "a.yaml", *blocks("docs/settings.md", "yaml")))).resolve().text.units


def test_the_settings_page_names_every_key_with_its_default():
    table = re.findall(
        r"^\| `([\w.]+)` \| (.*?) \|", (ROOT / "docs/settings.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert {key: yaml.safe_load(default) for key, default in table} == Choices.of().resolve().flat()


def test_every_public_name_exists_and_is_documented():
    page = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("python.md", "ctc.md"))
    assert all(getattr(segtrain, name) and name in page for name in segtrain.__all__)
    assert all(name in page for name in segtrain.converters.__all__)


@pytest.mark.parametrize("name", commands.commands)
def test_every_help_has_an_example(name):
    assert f"segtrain {name} " in run(name, "--help").stdout.partition("Example:")[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text(encoding="utf-8").lower()
