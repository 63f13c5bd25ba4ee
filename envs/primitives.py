"""Where rays first meet MuJoCo's primitive shapes, each in its own frame and sized as in MuJoCo.

Vectors are tuples of three arrays, which XLA vectorises far better than a last axis of length 3.
Each function returns the ray parameter (infinite for a miss) and the outward unit normal there.
Solids are seen from outside only.
"""

from collections.abc import Callable

import jax.numpy as jnp
import mujoco
from jaxtyping import Array

Vector = tuple[Array, Array, Array]
Hit = tuple[Array, Vector]


def dot(a: Vector | Array, b: Vector | Array) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def nearer(a: Hit, b: Hit) -> Hit:
    x, y, z = (jnp.where(a[0] <= b[0], p, q) for p, q in zip(a[1], b[1], strict=True))
    return jnp.minimum(a[0], b[0]), (x, y, z)


def _ahead(t: Array, valid: Array) -> Array:
    return jnp.where(valid & (t > 0), t, jnp.inf)


def _slab(origin: Array, direction: Array, half_width: Array) -> tuple[Array, Array]:
    """When a ray enters and leaves the space between two parallel planes."""
    inverse = 1 / direction
    low, high = (-half_width - origin) * inverse, (half_width - origin) * inverse
    return jnp.minimum(low, high), jnp.maximum(low, high)


def _roots(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
    """Both solutions of a t² + 2 b t + c = 0, and whether they exist."""
    discriminant = b * b - a * c
    root = jnp.sqrt(jnp.maximum(discriminant, 0))
    inverse = 1 / jnp.maximum(a, 1e-20)
    return (-b - root) * inverse, (root - b) * inverse, discriminant >= 0


def _tube(origin: Vector, direction: Vector, radius: Array) -> tuple[Array, Array, Array]:
    """When a ray enters and leaves an endless tube along z, and whether it does."""
    (x, y, _), (dx, dy, _) = origin, direction
    a, c = dx * dx + dy * dy, x * x + y * y - radius**2
    enter, leave, meets = _roots(a, x * dx + y * dy, c)
    along_axis = a < 1e-12
    return (
        jnp.where(along_axis, -jnp.inf, enter),
        jnp.where(along_axis, jnp.inf, leave),
        jnp.where(along_axis, c < 0, meets),
    )


def plane(origin: Vector, direction: Vector, size: Array) -> Hit:
    """The endless plane z = 0, seen from above."""
    zero, one = jnp.zeros(()), jnp.ones(())
    return _ahead(-origin[2] / direction[2], direction[2] < 0), (zero, zero, one)


def sphere(origin: Vector, direction: Vector, size: Array) -> Hit:
    c = dot(origin, origin) - size[0] ** 2
    t, _, meets = _roots(dot(direction, direction), dot(origin, direction), c)
    x, y, z = ((o + t * d) * (1 / size[0]) for o, d in zip(origin, direction, strict=True))
    return _ahead(t, meets), (x, y, z)


def box(origin: Vector, direction: Vector, size: Array) -> Hit:
    enters, leaves = zip(*(_slab(origin[i], direction[i], size[i]) for i in range(3)), strict=True)
    t = jnp.maximum(jnp.maximum(enters[0], enters[1]), enters[2])
    leave = jnp.minimum(jnp.minimum(leaves[0], leaves[1]), leaves[2])
    on_x = enters[0] >= jnp.maximum(enters[1], enters[2])
    on_y = ~on_x & (enters[1] >= enters[2])
    faces = (on_x, on_y, ~on_x & ~on_y)
    x, y, z = (jnp.where(on, jnp.sign(o), 0) for on, o in zip(faces, origin, strict=True))
    return _ahead(t, t <= leave), (x, y, z)


def cylinder(origin: Vector, direction: Vector, size: Array) -> Hit:
    enter_side, leave_side, meets = _tube(origin, direction, size[0])
    enter_cap, leave_cap = _slab(origin[2], direction[2], size[1])
    t, on_side = jnp.maximum(enter_side, enter_cap), enter_side > enter_cap
    x, y = (jnp.where(on_side, (origin[i] + t * direction[i]) * (1 / size[0]), 0) for i in range(2))
    normal = (x, y, jnp.where(on_side, 0, jnp.sign(origin[2])))
    return _ahead(t, meets & (t <= jnp.minimum(leave_side, leave_cap))), normal


def capsule(origin: Vector, direction: Vector, size: Array) -> Hit:
    x, y, z = origin
    ends = (sphere((x, y, z + side * size[1]), direction, size) for side in (-1, 1))
    return nearer(cylinder(origin, direction, size), nearer(*ends))


BY_GEOM_TYPE: dict[int, Callable[[Vector, Vector, Array], Hit]] = {
    int(mujoco.mjtGeom.mjGEOM_PLANE): plane,
    int(mujoco.mjtGeom.mjGEOM_SPHERE): sphere,
    int(mujoco.mjtGeom.mjGEOM_CAPSULE): capsule,
    int(mujoco.mjtGeom.mjGEOM_CYLINDER): cylinder,
    int(mujoco.mjtGeom.mjGEOM_BOX): box,
}
