"""What pyproject.toml says that the code needs."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
BROUGHT_BY_OTHERS = {"tqdm", "triton", "werkzeug"}


def by_name(lines):
    return {canonicalize_name(one.name): one for one in map(Requirement, lines)}


def imported_modules():
    for path in [*(ROOT / "segtrain").rglob("*.py"), *(ROOT / "cli").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_dependencies_are_what_the_code_imports():
    modules = set(imported_modules()) - sys.stdlib_module_names - BROUGHT_BY_OTHERS - {"segtrain"}
    distributions = packages_distributions()
    imported = {canonicalize_name(distributions[module][0]) for module in modules}
    declared = by_name(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["pretrained"])
    assert imported == set(declared)
    assert "python-speech-features" in imported


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("numpy", "1.26.4"),  # Its FFT knows only float64.
        ("torch", "2.5.1"),  # transformers takes it for absent.
        ("av", "14.1.0"),  # It cannot copy a decoder.
    ],
)
def test_versions_that_are_known_to_fail_are_ruled_out(name, version):
    assert version not in by_name(PROJECT["dependencies"])[name].specifier
