"""The state of objects on a table.

Points and directions of the plane are complex numbers, so that a product is a rotation.
"""

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float

OUTLINE_ANGLES = np.arange(16) * np.pi / 8  # From an object's axis.


@chex.dataclass(frozen=True)
class Poses:
    """The part of the state that pushing changes."""

    centre: Complex[Array, "... objects"]
    axis: Complex[Array, "... objects"]  # Of unit length: the frame that `Shapes` refers to.
    spread_m: Float[Array, "... objects"]  # The expected error of a predicted centre.


@chex.dataclass(frozen=True)
class Shapes:
    """The part that it does not. One `Shapes` broadcasts over any number of imagined `Poses`."""

    features: Float[Array, "... objects features"]
    size_m: Float[Array, "... objects 3"]  # Half the length and width, and the centre's height.
    outline_m: Float[Array, "... objects angles"]  # The extent along each of `OUTLINE_ANGLES`.
    present: Bool[Array, "... objects"]


@chex.dataclass(frozen=True)
class Frame:
    origin: Complex[Array, "..."]
    heading: Complex[Array, "..."]


def as_complex(xy: Float[Array, "... 2"]) -> Complex[Array, "..."]:
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(point: Complex[Array, "..."]) -> Float[Array, "... 2"]:
    return jnp.stack([point.real, point.imag], axis=-1)


def length(vector: Complex[Array, "..."]) -> Float[Array, "..."]:
    """The modulus, smoothed by 10 µm so that its gradient is finite at zero."""
    return jnp.sqrt(vector.real**2 + vector.imag**2 + 1e-10)


def direction(vector: Complex[Array, "..."]) -> Complex[Array, "..."]:
    """The unit vector along `vector`, or 1 if it is zero."""
    norm = length(vector)
    return jnp.where(norm > 2e-5, vector * (1 / norm), 1)


def reach_m(shapes: Shapes, along: Complex[Array, "... objects"]) -> Float[Array, "... objects"]:
    """How far each object's bounding box extends along a direction of its own frame."""
    return jnp.abs(along.real) * shapes.size_m[..., 0] + jnp.abs(along.imag) * shapes.size_m[..., 1]


def extent_m(
    outline_m: Float[Array, "... angles"], angle: Float[Array, "..."]
) -> Float[Array, "..."]:
    """An outline's extent at any angle from its axis, by linear interpolation."""
    apart = jnp.abs((angle[..., None] - OUTLINE_ANGLES + np.pi) % (2 * np.pi) - np.pi)
    return (outline_m * jnp.maximum(1 - apart / OUTLINE_ANGLES[1], 0)).sum(-1)


def move(
    poses: Poses,
    shapes: Shapes,
    shift: Complex[Array, "... objects"],
    turn: Float[Array, "... objects"],
) -> Poses:
    """Shifts the objects present, and turns them by 2 atan(`turn` / 2), or about `turn`."""
    half_turn = 1 + 0.5j * turn * shapes.present
    return Poses(
        centre=poses.centre + shift * shapes.present,
        axis=poses.axis * half_turn * half_turn * (1 / (1 + half_turn.imag**2)),
        spread_m=poses.spread_m,
    )
