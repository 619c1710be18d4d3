"""Kernels that later runs load without numba."""

import os
import subprocess
import sys

import numpy as np
import pytest

from segtrain.compiled.cache import kept
from segtrain.compiled.kernel import aligned, kernel
from tests.helpers import write

PROGRAM = """
import sys
import numpy as np
from segtrain.compiled.kernel import kernel, part

@part
def scaled(value):
    return {factor} * value

@kernel
def last(values):
    return scaled(values[len(values) - 1])

print(last(np.arange(8)), "numba" in sys.modules)
"""


@kernel
def add_to_column(values, column, amount):
    for row in range(len(values)):
        values[row, column] += amount
    return len(values)


def test_arrays_and_numbers_reach_a_kernel():
    values = aligned((3, 2), np.float32)
    values[:] = 1
    assert values.ctypes.data % 64 == 0
    assert add_to_column(values, np.int32(1), np.float32(0.5)) == 3
    assert values.tolist() == [[1, 1.5]] * 3
    assert add_to_column(values[:0], 1, 0.5) == 0
    with pytest.raises(ValueError, match="contiguous"):
        add_to_column(values.T, 1, 0.5)


def test_a_kernel_is_compiled_only_when_its_source_is_new(tmp_path):
    def printed(factor):
        write(tmp_path / "program.py", PROGRAM.format(factor=factor))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment, text=True).split()

    assert printed(2) == ["14", "True"]
    assert printed(2) == ["14", "False"]
    assert printed(3) == ["21", "True"]


def test_what_is_kept_is_made_again_if_it_is_damaged_or_cannot_be_stored(tmp_path):
    assert kept(tmp_path, "key", lambda: b"first") == b"first"
    assert kept(tmp_path, "key", lambda: b"second") == b"first"
    (file,) = tmp_path.iterdir()
    for damaged in (b"", file.read_bytes()[:-1], b"F" + file.read_bytes()[1:]):
        file.write_bytes(damaged)
        assert kept(tmp_path, "key", lambda: b"again") == b"again"
    for folder in (None, tmp_path / "missing"):
        assert kept(folder, "key", lambda: b"unkept") == b"unkept"
