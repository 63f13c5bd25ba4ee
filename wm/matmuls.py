"""Faster forms of a `Dense` layer's product, to pass as its `dot_general`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array


def rounded(dtype: str) -> Callable[..., Array]:
    """Rounds both factors to `dtype`, and sums in float32."""

    def product(inputs: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
        factors = inputs.astype(dtype), kernel.astype(dtype)
        return jax.lax.dot_general(*factors, dimensions, preferred_element_type=jnp.float32)

    return product


def thin(inputs: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
    """For a handful of inputs. Unlike a matmul, it fuses with the operations around it."""
    first, *rest = (inputs[..., index, None] * row for index, row in enumerate(kernel))
    return sum(rest, first)
