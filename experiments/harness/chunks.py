"""Running a compiled function over any number of rows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np


def map_in_chunks(
    function: Callable[[Any], Any],
    rows: Any,
    size: int,
    advance: Callable[[int], None] = lambda rows: None,
) -> Any:
    """Calls `function` on chunks of exactly `size` rows, so it compiles once, in bounded memory.

    `rows` and the result are pytrees of NumPy arrays that share their first axis. `advance` is told
    of the rows done.
    """
    count = len(jax.tree.leaves(rows)[0])

    def chunk(first: int) -> Any:
        index = np.arange(first, first + size)
        return jax.tree.map(lambda leaf: leaf.take(index, axis=0, mode="clip"), rows)

    parts = []
    for first in range(0, count, size):
        parts.append(function(chunk(first)))
        advance(min(size, count - first))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)
