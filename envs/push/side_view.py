"""The arm as an onlooker sees it, through a recorded episode."""

import functools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from envs import render
from envs.primitives import Vector
from envs.push import arm, simulator, task
from envs.push.scenes import Scene

_FRAMES_PER_PUSH = 4
_EYE_M, _LOOK_AT_M = np.array([2.05, 0.6, 1.15]), np.array([0.52, 0.05, 0.16])
_FLOOR_RGB = (0.97, 0.97, 0.98)


class Frame(NamedTuple):
    step: int
    push: int
    qpos: np.ndarray


def frames(ticks: Any) -> Iterator[Frame]:
    """Simulates each step's pushes again, from its recorded scene, to see the arm between poses."""
    sim, slot = simulator.Simulator(1), np.zeros(1, int)
    posture = arm.inverse_kinematics(np.array([0.3, -0.4]))
    for step, pushes in enumerate(arm.limit_stroke(ticks.decision.action.astype(float))):
        scene: Scene = jax.tree.map(operator.itemgetter(step), ticks.before.scene)
        sim.load({0: scene})
        yield Frame(step, step * task.PUSHES_PER_STEP, np.append(posture, scene.pose))
        for index in np.flatnonzero(ticks.after.pushed[step]):
            (path,) = sim.push(slot, pushes[index, None])
            posture = path[-1, : arm.JOINTS]
            for moment in np.linspace(10, len(path) - 12, _FRAMES_PER_PUSH).astype(int):
                yield Frame(step, step * task.PUSHES_PER_STEP + int(index) + 1, path[moment])


# Unoptimised, a frame takes over a second, so this overrides any setting for quick compiling.
@functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 3})
def picture(geoms: render.Geoms, rectangles: jax.Array) -> jax.Array:
    """`rectangles` has a row (x0, y0, x1, y1, red, green, blue) for each patch of the table."""

    def paint(geom_id: jax.Array, point: Vector, colour: Vector) -> Vector:
        (x, y, _), on_plane = point, geom_id <= 0
        red, green, blue = (
            jnp.where(on_plane, floor, own) for floor, own in zip(_FLOOR_RGB, colour, strict=True)
        )
        for x0, y0, x1, y1, *rgb in rectangles:
            inside = on_plane & (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1)
            red, green, blue = (
                jnp.where(inside, new, old)
                for new, old in zip(rgb, (red, green, blue), strict=True)
            )
        return red, green, blue

    back = (_EYE_M - _LOOK_AT_M) / np.linalg.norm(_EYE_M - _LOOK_AT_M)
    right = np.cross([0, 0, 1], back) / np.hypot(*back[:2])
    rotation = jnp.stack([right, np.cross(back, right), back], axis=-1)
    return render.render(
        geoms, render.Camera(jnp.asarray(_EYE_M), rotation, 396, 300, 38.0), paint
    ).colour
