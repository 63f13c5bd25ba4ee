"""The room as the drone's gimbal camera sees it."""

import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from envs import render
from envs.drone import scenes
from envs.primitives import Vector

WIDTH, HEIGHT = 128, 96
PITCH_DOWN_DEG = 20.0
VERTICAL_FOV_DEG = 47.0
TILE_M = 0.5
_GRID_PX = 6

PILLAR_RGB = ((0.9, 0.12, 0.1), (0.12, 0.28, 0.92), (0.1, 0.72, 0.2), (0.95, 0.85, 0.1))
WALL_RGB = (0.8, 0.8, 0.8)

FLOOR = 0
# The floor, then the far, left and right walls. The camera never faces the ceiling or the back.
_PLANE_AXES = ((0, 1, 2), (1, 2, 0), (2, 0, 1), (2, 0, 1))
_PLANE_SIGNS = (1, -1, -1, 1)
_PLANES = len(_PLANE_AXES)


def view(
    scene: scenes.Scene, position: Float[Array, "3"], floor_tint: bool = True
) -> UInt8[Array, "height width 3"]:
    """The image from `position`."""
    paint = functools.partial(_paint_floor, floor_tint)
    return render.render(geoms(scene), gimbal(position), paint).colour


def pillars_in_view(scene: scenes.Scene, position: Float[Array, "3"]) -> Bool[Array, " pillars"]:
    """Whether each pillar covers any point of a coarse grid over the image."""
    rows, columns = (jnp.arange(_GRID_PX // 2, size, _GRID_PX) for size in (HEIGHT, WIDTH))
    _, geom_id, _ = render.cast(
        geoms(scene), position, gimbal(position).rays(rows[:, None], columns)
    )
    pillar = (geom_id - _PLANES) // len(scenes.SHAPES)
    seen = jax.lax.optimization_barrier(pillar).ravel() == jnp.arange(len(scene.colour))[:, None]
    return seen.any(axis=-1)


def gimbal(position: Float[Array, "3"]) -> render.Camera:
    """The camera, which faces +x and down however the airframe turns."""
    sin, cos = np.sin(np.radians(PITCH_DOWN_DEG)), np.cos(np.radians(PITCH_DOWN_DEG))
    rotation = jnp.array([[0, sin, -cos], [-1, 0, 0], [0, cos, sin]])
    return render.Camera(position, rotation, WIDTH, HEIGHT, VERTICAL_FOV_DEG)


def geoms(scene: scenes.Scene) -> render.Geoms:
    """The room's planes, then a box and a cylinder for each pillar, of which one is visible."""
    axes = np.stack([np.eye(3)[:, order] for order in _PLANE_AXES])
    axes[:, :, 1:] *= np.array(_PLANE_SIGNS)[:, None, None]
    plane_position = -scenes.ROOM_HALF_WIDTH_M * axes[:, :, 2]
    plane_position[FLOOR] = 0
    half_width, half_height = scenes.PILLAR_HALF_WIDTH_M, scenes.PILLAR_HEIGHT_M / 2
    centres = jnp.pad(scene.pillar_xy, ((0, 0), (0, 1)), constant_values=half_height)
    kind, solids = mujoco.mjtGeom, 2 * len(scene.colour)
    solid_sizes = [[half_width, half_width, half_height], [half_width, half_height, 0]]
    shown = scene.shape[:, None] == jnp.arange(len(scenes.SHAPES))
    return render.Geoms(
        types=_PLANES * (int(kind.mjGEOM_PLANE),)
        + len(scene.colour) * (int(kind.mjGEOM_BOX), int(kind.mjGEOM_CYLINDER)),
        position=jnp.concatenate([plane_position, centres.repeat(2, axis=0)]),
        rotation=jnp.array([*axes, *solids * [np.eye(3)]]),
        size=jnp.array(_PLANES * [[0, 0, 1]] + len(scene.colour) * solid_sizes),
        colour=jnp.concatenate(
            [jnp.array(_PLANES * [WALL_RGB]), jnp.array(PILLAR_RGB)[scene.colour].repeat(2, axis=0)]
        ),
        visible=jnp.concatenate([jnp.ones(_PLANES, bool), shown.ravel()]),
    )


def _paint_floor(tinted: bool, geom_id: Array, point: Vector, colour: Vector) -> Vector:
    """Chequered tiles, grey or with a tint that changes across the room.

    A hover point depends on where in the room its pillar stands, and close to a pillar the floor
    is the main cue to that. A pattern that repeats hides it.
    """
    column, row = jnp.floor(point[0] * (1 / TILE_M)), jnp.floor(point[1] * (1 / TILE_M))
    half = (column + row) * 0.5
    grey = jnp.where(half == jnp.floor(half), 0.62, 0.46)
    tile = (grey + 0.02 * row, grey + 0.01 * column, grey - 0.02 * row) if tinted else 3 * (grey,)
    red, green, blue = (
        jnp.where(geom_id == FLOOR, on_floor, own)
        for on_floor, own in zip(tile, colour, strict=True)
    )
    return red, green, blue
