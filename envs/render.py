"""A ray caster over MuJoCo's primitive geoms. It needs no OpenGL and runs under jit and vmap."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, UInt8

from envs import primitives
from envs.primitives import Vector

NO_GEOM = -1
TOWARDS_LIGHT = (-0.6, 0.48, 0.64)
AMBIENT = 0.45

Paint = Callable[[Array, Vector, Vector], Vector]
"""Maps a geom id, a point in the world and the geom's own colour to the colour at that point."""


class Geoms(struct.PyTreeNode):
    """Primitives posed in the world, with MuJoCo's `mjtGeom` types and size conventions."""

    types: tuple[int, ...] = struct.field(pytree_node=False)
    position: Float[Array, "geoms 3"]
    rotation: Float[Array, "geoms 3 3"]
    size: Float[Array, "geoms 3"]
    colour: Float[Array, "geoms 3"]
    visible: Bool[Array, " geoms"]


class Camera(struct.PyTreeNode):
    """A pinhole camera that, as in MuJoCo, looks along its −z axis with +y up."""

    position: Float[Array, "3"]
    rotation: Float[Array, "3 3"]
    width: int = struct.field(pytree_node=False)
    height: int = struct.field(pytree_node=False)
    vertical_fov_deg: float = struct.field(pytree_node=False)

    @property
    def focal_px(self) -> float:
        return float(self.height / 2 / np.tan(np.radians(self.vertical_fov_deg) / 2))

    def rays(self, rows: Array, columns: Array) -> Vector:
        """World directions through pixel centres, scaled to advance 1 m along the optical axis."""
        right = (columns + 0.5 - self.width / 2) * (1 / self.focal_px)
        up = (self.height / 2 - 0.5 - rows) * (1 / self.focal_px)
        x, y, z = (axes[0] * right + (axes[1] * up - axes[2]) for axes in self.rotation)
        return x, y, z

    def project(self, points: Float[Array, "... 3"]) -> tuple[Array, Array]:
        """The rows and columns at which points appear. A pixel spans from its index to the next."""
        x, y, z = _into_frame(self.rotation, jnp.moveaxis(points - self.position, -1, 0))
        return self.height / 2 + self.focal_px * y / z, self.width / 2 - self.focal_px * x / z


@chex.dataclass(frozen=True)
class Frame:
    colour: UInt8[Array, "height width 3"]
    depth_m: Float[Array, "height width"]  # Along the optical axis; infinite where nothing is hit.
    geom_id: Int[Array, "height width"]


def geoms_of(model: mujoco.MjModel, data: mujoco.MjData) -> Geoms:
    """A MuJoCo scene's geoms, as posed by the last `mj_kinematics`."""
    return Geoms(
        types=tuple(model.geom_type.tolist()),
        position=jnp.asarray(data.geom_xpos),
        rotation=jnp.asarray(data.geom_xmat.reshape(-1, 3, 3)),
        size=jnp.asarray(model.geom_size),
        colour=jnp.asarray(model.geom_rgba[:, :3]),
        visible=jnp.asarray(model.geom_rgba[:, 3] > 0),
    )


def cast(geoms: Geoms, origin: Float[Array, "3"], rays: Vector) -> tuple[Array, Array, Array]:
    """The ray parameter, geom id and brightness at the first surface that each ray meets."""
    shape = jnp.broadcast_shapes(*(axis.shape for axis in rays))
    depth, geom_id, facing = jnp.full(shape, jnp.inf), jnp.full(shape, NO_GEOM), jnp.zeros(shape)
    for index, geom_type in enumerate(geoms.types):
        rotation = geoms.rotation[index]
        t, normal = primitives.BY_GEOM_TYPE[geom_type](
            _into_frame(rotation, origin - geoms.position[index]),
            _into_frame(rotation, rays),
            geoms.size[index],
        )
        light = _into_frame(rotation, jnp.array(TOWARDS_LIGHT))
        closer = geoms.visible[index] & (t < depth)
        depth = jnp.where(closer, t, depth)
        geom_id = jnp.where(closer, index, geom_id)
        facing = jnp.where(closer, primitives.dot(normal, light), facing)
    return depth, geom_id, AMBIENT + (1 - AMBIENT) * jnp.maximum(facing, 0)


def render(geoms: Geoms, camera: Camera, paint: Paint | None = None) -> Frame:
    """Draws one frame under a fixed distant light. The background is black."""
    rays = camera.rays(jnp.arange(camera.height)[:, None], jnp.arange(camera.width))
    depth, geom_id, brightness = cast(geoms, camera.position, rays)
    red, green, blue = (_look_up(channel, geom_id) for channel in geoms.colour.T)
    if paint is not None:
        x, y, z = (camera.position[i] + depth * rays[i] for i in range(3))
        red, green, blue = paint(geom_id, (x, y, z), (red, green, blue))
    colour = _to_bytes([channel * brightness for channel in (red, green, blue)])
    return Frame(colour=colour, depth_m=depth, geom_id=geom_id)


def _to_bytes(channels: list[Array]) -> UInt8[Array, "height width 3"]:
    # Stacking the channels would make XLA trace each ray once per channel, unvectorised.
    # Packed into one word, a pixel is traced once.
    red, green, blue = ((channel * 255 + 0.5).astype(jnp.int32) for channel in channels)
    words = jax.lax.optimization_barrier(red | green << 8 | blue << 16)
    return jax.lax.bitcast_convert_type(words, jnp.uint8)[..., :3]


def _into_frame(rotation: Float[Array, "3 3"], vector: Vector | Array) -> Vector:
    x, y, z = (primitives.dot(axis, vector) for axis in rotation.T)
    return x, y, z


def _look_up(values: Float[Array, " geoms"], geom_id: Array) -> Array:
    # A chain of selects vectorises on CPU; a gather does not.
    result = jnp.zeros(geom_id.shape)
    for index, value in enumerate(values):
        result = jnp.where(geom_id == index, value, result)
    return result
