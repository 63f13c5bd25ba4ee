"""The network over sets of objects that f, h, g and their posteriors are built on."""

import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from wm.objects.poses import Frame, Poses, Shapes, length, reach_m

UNIT_M = 0.1


class SetNetwork(nn.Module):
    """Describes each object as seen from a frame, and lets the objects compare notes by pooling.

    It is equivariant to the objects' order, and absent objects affect no other.
    """

    width: int
    depth: int
    range_m: float  # Objects farther from the frame's origin appear at this distance.

    @nn.compact
    def __call__(
        self,
        poses: Poses,
        shapes: Shapes,
        frame: Frame,
        own: list[Float[Array, "... objects"]],
        shared: Float[Array, "... shared"] | None = None,
    ) -> Float[Array, "... objects width"]:
        """`own` are further inputs for each object, and `shared` ones for all."""
        to_frame = frame.heading.conj()[..., None]
        place = (poses.centre - frame.origin[..., None]) * to_frame
        place *= self.range_m / UNIT_M / jnp.maximum(length(place), self.range_m)
        axis = poses.axis * to_frame
        planar = (place, axis, axis * axis, place * axis.conj())
        inputs = [part for vector in planar for part in (vector.real, vector.imag)]
        inputs += [
            jnp.abs(place.imag),
            *(reach_m(shapes, axis * turn) / UNIT_M for turn in (1, 1j)),
            *own,
        ]

        # What does not depend on the poses is projected apart: once a plan, not once a sample.
        constant = jnp.concatenate(
            [nn.LayerNorm()(shapes.features) / 4, shapes.size_m / UNIT_M * 4], axis=-1
        )
        hidden = dense(self.width, jnp.stack(jnp.broadcast_arrays(*inputs), axis=-1)) + dense(
            self.width, constant
        )
        if shared is not None:
            hidden += dense(self.width, shared)[..., None, :]
        for _ in range(self.depth - 1):
            hidden = nn.relu(hidden)
            hidden = (
                dense(self.width, hidden) + dense(self.width, pool(hidden, shapes))[..., None, :]
            )
        return nn.relu(hidden)


def pool(hidden: Float[Array, "... objects width"], shapes: Shapes) -> Float[Array, "... width"]:
    """The maximum of non-negative features over the objects present."""
    # Written out, because XLA's CPU reduction over a short middle axis is several times slower.
    masked = jnp.where(shapes.present[..., None], hidden, 0)
    return functools.reduce(jnp.maximum, jnp.unstack(masked, axis=-2))


def dense(width: int, inputs: Array, **options: Any) -> Array:
    """A new linear layer of the module being called, as one two-dimensional matmul."""
    return nn.Dense(width, **options)(inputs.reshape(-1, inputs.shape[-1])).reshape(
        *inputs.shape[:-1], width
    )
