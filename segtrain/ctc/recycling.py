"""Memory for gradients, which is used again once nothing refers to its last gradient.

The system takes a large array's pages back when it is freed, and must clear them for the next one. That takes about
as long as the loss itself.
"""

import collections
import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SMALLEST = 2**22  # In bytes. For less, malloc usually has memory at hand, which is still in the processor's cache.
_CACHE_LINE = 64
_MOST_WASTE = 2  # A gradient gets no block that is more than this many times its size.


class _Block(NamedTuple):
    memory: memoryview
    user: weakref.ref[NDArray[Any]]  # The array that was last made of it. Every view and tensor keeps that alive.


# Two, since a program may hold one gradient until it has the next. A thread takes a block out before it looks at it.
_blocks: collections.deque[_Block] = collections.deque(maxlen=2)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As `np.empty`."""
    count = math.prod(shape)
    size = count * dtype.itemsize
    if size < _SMALLEST:
        return np.empty(shape, dtype)
    memory = _take_free_block(size)
    if memory is None:
        memory = _new_block(size)
    # Views of this array refer to it, and not to the block, because a memoryview stands between the two.
    user = np.frombuffer(memory, dtype, count)
    _blocks.append(_Block(memory, weakref.ref(user)))
    return user.reshape(shape)


def _new_block(size: int) -> memoryview:
    array = np.empty(size + _CACHE_LINE, np.uint8)  # numpy asks for huge pages, which are much cheaper to touch.
    return array[-array.ctypes.data % _CACHE_LINE :][:size].data


def _take_free_block(size: int) -> memoryview | None:
    """Free blocks that it finds to be of the wrong size go back to the system."""
    for _ in range(len(_blocks)):
        try:
            block = _blocks.popleft()
        except IndexError:  # Another thread has taken it.
            break
        if block.user() is not None:
            _blocks.append(block)
        elif size <= len(block.memory) <= _MOST_WASTE * size:
            return block.memory
    return None
