"""The manual's examples work, its links lead somewhere, and it names every option, setting and public name.

Commands in a `bash` block are run, beginning with the README's. Those in an `sh` block are only parsed, so
examples that need espeak-ng belong there. A recipe needs its own inputs, so its `sh` block is run by the tests of
its feature, which read it with `recipe`.
"""

import re
import shlex
import shutil

import pytest
import yaml
from segtrain_cli.main import segtrain as commands

import segtrain
from segtrain.tasks.user_settings import Choices
from tests.helpers import CORPUS, FIRST, QUICK, ROOT, run, write, write_wave

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def examples(language):
    """The arguments of each different segtrain command in the manual, in order."""
    lines = [line for page in PAGES for block in blocks(page, language) for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in dict.fromkeys(lines) if line.startswith("segtrain ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_usage_commands_and_python_examples_run(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(corpus, "my-corpus")
    shutil.copytree(corpus, "more-recordings")
    write_wave(tmp_path / "story.wav")
    shutil.copy(CORPUS / f"{FIRST}.lab", "story.txt")
    assert {arguments[0] for arguments in examples("bash")} == set(commands.commands) - {"demo", "review"}
    for name, *arguments in examples("bash"):
        screen = run(name, *arguments, *(QUICK if name in ("run", "train") else [])).stdout
        assert "Next" in screen or name in ("evaluate", "export", "history")
    for page in (DOCS / "python.md", DOCS / "ctc.md"):
        exec("\n".join(blocks(page, "python")), {})
    assert Choices.of(str(write(tmp_path / "a.yaml", *blocks(DOCS / "settings.md", "yaml")))).resolve().text.units


def test_the_other_commands_have_valid_options_and_settings():
    assert len(examples("sh")) > 20
    for name, *arguments in examples("sh"):
        parameters = commands.commands[name].make_context(name, arguments).params
        Choices.of(overrides=parameters.get("overrides", ())).resolve()


def test_the_settings_page_names_every_key_with_its_default():
    table = re.findall(r"^\| `(task|\w+\.\w+)` \| (.*?) \|", text_of(DOCS / "settings.md"), re.MULTILINE)
    assert {key: yaml.safe_load(default) for key, default in table} == Choices.of().resolve().flat()


def test_every_public_name_exists_and_is_documented():
    page = text_of(DOCS / "python.md") + text_of(DOCS / "ctc.md")
    assert all(getattr(segtrain, name) and name in page for name in segtrain.__all__)
    assert all(name in page for name in segtrain.converters.__all__)


@pytest.mark.parametrize("name", commands.commands)
def test_every_option_is_in_the_manual(name):
    mentioned = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", "".join(map(text_of, PAGES))))
    options = [parameter for parameter in commands.commands[name].params if parameter.param_type_name == "option"]
    assert [option.opts for option in options if mentioned.isdisjoint(option.opts)] == []


@pytest.mark.parametrize("name", commands.commands)
def test_every_help_has_an_example(name):
    assert f"segtrain {name} " in run(name, "--help").stdout.partition("Example:")[2]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in text_of(PAGES[0])] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert anchor in anchors(path)


def test_the_architecture_names_every_package_and_only_paths_that_exist():
    paths = set(re.findall(r"`(\w+/[\w./]*)`", text_of(DOCS / "architecture.md")))
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "segtrain" / path).exists()] == []
    assert {f"{file.parent.name}/" for file in ROOT.glob("segtrain/*/__init__.py")} <= paths
