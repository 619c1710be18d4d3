"""The kernels' cache, in a copy of the package that stands in for an install."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, write

KERNEL = """
from segtrain.ctc.inlined_part import ANSWER
from segtrain.ctc.kernel_cache import cached_jit

@cached_jit()
def answer():
    return ANSWER
"""
PROGRAM = "from segtrain.ctc.kernel import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    shutil.copytree(ROOT / "segtrain", folder / "segtrain", ignore=shutil.ignore_patterns("__pycache__"))
    write(folder / "segtrain/ctc/kernel.py", KERNEL)
    write(folder / "segtrain/ctc/inlined_part.py", "ANSWER = 1")
    return folder


def answer_and_cache_hits(site):
    home = str(site.parent / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    output = subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=site, env=environment, text=True)
    return tuple(map(int, output.split()))


def test_kernels_are_cached_outside_the_package_until_any_of_their_source_changes(site):
    installed = set((site / "segtrain").rglob("*"))
    assert answer_and_cache_hits(site) == (1, 0)
    assert answer_and_cache_hits(site) == (1, 1)
    write(site / "segtrain/ctc/inlined_part.py", "ANSWER = 2")
    assert answer_and_cache_hits(site) == (2, 0)
    assert set((site / "segtrain").rglob("*")) == installed
    assert len(list(site.parent.rglob("*.nbi"))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache follows XDG_CACHE_HOME")
def test_a_read_only_install_caches_at_home_or_not_at_all(site):
    # Files stand where the folders would go, since permissions do not stop root.
    write(site / "__pycache__", "")
    home = write(site.parent / "home", "")
    assert answer_and_cache_hits(site) == (1, 0)
    assert not list(site.parent.rglob("*.nbi"))
    home.unlink()
    assert answer_and_cache_hits(site) == (1, 0)
    assert len(list(home.rglob("*.nbi"))) == 1
