"""Agents or environments that differ only in traced settings, and so share one program."""

from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Int


class Variants(struct.PyTreeNode):
    """Pytrees of one structure. What they share, such as parameters, is held once."""

    first: Any
    stacked: dict[int, Any]  # The leaves that differ, by their place among the leaves.

    @classmethod
    def of(cls, programs: Sequence[Any]) -> Self:
        columns = zip(*map(jax.tree.leaves, programs), strict=True)
        stacked = {
            place: np.stack(column)
            for place, column in enumerate(columns)
            if not all(leaf is column[0] or np.array_equal(leaf, column[0]) for leaf in column)
        }
        return cls(programs[0], stacked)

    def pick(self, variant: Int[Array, ""]) -> Any:
        leaves, structure = jax.tree.flatten(self.first)
        for place, column in self.stacked.items():
            leaves[place] = column[variant]
        return jax.tree.unflatten(structure, leaves)

    def call(
        self, method: str, variants: Int[Array, " slots"], *batches: Any, **shared: Any
    ) -> Any:
        """Calls a method that takes a batch of slots, with each slot under its own variant."""
        if not self.stacked:
            return getattr(self.first, method)(*batches, **shared)

        def alone(variant: Array, *slot: Any) -> Any:
            batch = jax.tree.map(lambda leaf: leaf[None], slot)
            result = getattr(self.pick(variant), method)(*batch, **shared)
            return jax.tree.map(lambda leaf: leaf[0], result)

        return jax.vmap(alone)(variants, *batches)
