"""The overhead depth camera, and the segmented point clouds taken from it."""

import chex
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.scipy.spatial.transform import Rotation
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from envs import render
from envs.push import objects
from envs.push.scenes import Scene

WIDTH, HEIGHT, VERTICAL_FOV_DEG = 512, 424, 60.0
POSITION_M = (0.60, 0.05, 1.2)
DEPTH_NOISE_M = 0.0015
POINTS = 256

_PIXELS_TRIED = 768
_PLASTIC_NUMBER = 1.324717957244746


@chex.dataclass(frozen=True)
class Clouds:
    points: Float[Array, "objects points 3"]  # In the world's frame; zero for an object not seen.
    seen: Bool[Array, " objects"]


def overhead() -> render.Camera:
    """Looks straight down, with the image's width along the table's long side."""
    rotation = jnp.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    return render.Camera(jnp.array(POSITION_M), rotation, WIDTH, HEIGHT, VERTICAL_FOV_DEG)


def geoms(scene: Scene) -> render.Geoms:
    """Every part of every object. The arm is out of view, and the table hides nothing."""
    half, offset, yaw = objects.parts(scene.kind, scene.scale)
    body = Rotation.from_quat(jnp.roll(scene.pose[:, 3:], -1, axis=-1)).as_matrix()[:, None]
    local = jnp.stack([offset, 0 * offset, half[..., 2]], axis=-1)
    cos, sin = jnp.cos(yaw)[..., None], jnp.sin(yaw)[..., None]
    x, y, z = body[..., 0], body[..., 1], body[..., 2]
    axes = jnp.broadcast_arrays(cos * x + sin * y, cos * y - sin * x, z)
    kind = mujoco.mjtGeom
    return render.Geoms(
        types=len(half) * (int(kind.mjGEOM_CYLINDER), int(kind.mjGEOM_BOX), int(kind.mjGEOM_BOX)),
        position=(scene.pose[:, None, :3] + (body * local[..., None, :]).sum(-1)).reshape(-1, 3),
        rotation=jnp.stack(axes, axis=-1).reshape(-1, 3, 3),
        size=half.at[:, 0, 1].set(half[:, 0, 2]).reshape(-1, 3),
        colour=jnp.ones((half.size // 3, 3)),
        visible=half[..., 0].ravel() > 0,
    )


def clouds(scene: Scene, key: PRNGKeyArray) -> Clouds:
    """`POINTS` of the pixels that show each object, lifted into 3D by their noisy depths.

    Rendering all 217,088 pixels to keep a few hundred would be wasteful, so rays are cast only
    through an even scatter of the pixels around each object. If too few hit it, they repeat.
    """
    shift_key, noise_key = jax.random.split(key)
    camera, solids, count = overhead(), geoms(scene), len(scene.kind)
    low, high = _image_boxes(camera, solids, half=objects.parts(scene.kind, scene.scale)[0])
    # Multiples of these two irrational numbers fill a square evenly, and so does any prefix.
    scatter = np.arange(_PIXELS_TRIED) * _PLASTIC_NUMBER ** -np.array([[[1.0]], [[2.0]]]) % 1
    scatter = scatter + jax.random.uniform(shift_key, (2, count, 1))
    rows, columns = jnp.floor(
        low[..., None] + (scatter - jnp.floor(scatter)) * (high - low)[..., None]
    )
    depth, geom_id, _ = render.cast(solids, camera.position, camera.rays(rows, columns))
    own = geom_id - objects.PARTS * jnp.arange(count)[:, None]
    in_image = (rows >= 0) & (rows < HEIGHT) & (columns >= 0) & (columns < WIDTH)
    depth = jnp.where((own >= 0) & (own < objects.PARTS) & in_image, depth, 0)
    depth, rows, columns = jax.lax.optimization_barrier((depth, rows, columns))

    hits = (depth > 0).sum(-1, keepdims=True)
    first_hits = jax.vmap(lambda row: jnp.flatnonzero(row, size=POINTS))(depth > 0)
    kept = jnp.take_along_axis(first_hits, jnp.arange(POINTS) % jnp.maximum(hits, 1), axis=-1)
    depth, rows, columns = (jnp.take_along_axis(a, kept, axis=-1) for a in (depth, rows, columns))
    depth += DEPTH_NOISE_M * jax.random.normal(noise_key, depth.shape)
    points = camera.position + depth[..., None] * jnp.stack(camera.rays(rows, columns), axis=-1)
    return Clouds(points=jnp.where(hits[..., None] > 0, points, 0), seen=hits[:, 0] > 0)


def _image_boxes(
    camera: render.Camera, solids: render.Geoms, half: Float[Array, "objects parts 3"]
) -> tuple[Float[Array, "2 objects"], Float[Array, "2 objects"]]:
    """The least and greatest (row, column) that each object's parts can cover."""
    signs = 2 * np.array(list(np.ndindex(2, 2, 2))) - 1
    local = half.reshape(-1, 1, 3) * signs
    corners = solids.position[:, None] + (solids.rotation[:, None] * local[..., None, :]).sum(-1)
    pixels = jnp.stack(camera.project(corners.reshape(len(half), -1, 3)))
    return jnp.floor(pixels.min(-1)), jnp.ceil(pixels.max(-1))
