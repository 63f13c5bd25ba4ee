"""An episode as a GIF: the arm, beside the table from above with the imagined subgoals."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from envs import render
from envs.primitives import Vector
from envs.push import arm, simulator, task
from envs.push.layouts import Layout
from envs.push.scenes import Scene
from experiments.harness import plotting
from experiments.harness.drivers import Tick
from experiments.systems.push import drawing
from planners.shooting import take

_FRAMES_PER_PUSH = 4
_EYE_M, _LOOK_AT_M = np.array([2.05, 0.6, 1.15]), np.array([0.52, 0.05, 0.16])
_FLOOR_RGB = (0.97, 0.97, 0.98)


class _Frame(NamedTuple):
    step: int
    push: int
    qpos: np.ndarray


def animate(ticks: Tick, layout: Layout, title: str, outcome: str) -> bytes:
    scene = take(ticks.before.scene, 0)
    model, frames, thoughts = (
        simulator.mujoco_model(scene),
        list(_replay(ticks)),
        ticks.decision.info,
    )
    data, tiles = mujoco.MjData(model), drawing.rectangles(layout)
    texture = jnp.array([[*low, *high, *rgb] for low, high, rgb in tiles])

    figure = Figure(figsize=(9.6, 3.9), dpi=90)
    side, above = (
        figure.add_axes((0.0, 0.02, 0.46, 0.88)),
        figure.add_axes((0.47, 0.12, 0.52, 0.78)),
    )
    figure.suptitle(title)
    side.set_axis_off()
    drawing.draw_table(above, layout)
    picture = side.imshow(np.zeros((300, 396, 3), np.uint8), interpolation="nearest")
    shapes = drawing.draw_objects(above, scene)
    strokes = LineCollection([], color="black", linewidth=1.5, label="pushes")
    routes = LineCollection([], colors=drawing.colours(scene), linewidth=1.2, linestyles=":")
    subgoals = above.scatter(
        [],
        [],
        s=22,
        facecolors="white",
        edgecolors="black",
        linewidths=0.8,
        label="imagined subgoals",
    )
    above.add_collection(strokes)
    above.add_collection(routes)
    figure.legend(
        handles=[strokes, subgoals] if thoughts else [strokes],
        loc="lower right",
        ncols=2,
        frameon=False,
        fontsize="small",
    )
    clock = figure.text(0.485, 0.04, "")

    def update(index: int) -> None:
        step, push, data.qpos = frames[index]
        mujoco.mj_kinematics(model, data)
        picture.set_data(np.asarray(_side_view(render.geoms_of(model, data), texture)))
        shapes.set_verts(
            drawing.footprints(
                dataclasses.replace(scene, pose=data.qpos[arm.JOINTS :].reshape(-1, 7))
            )[0]
        )
        pushes = arm.limit_stroke(ticks.decision.action[step])
        strokes.set_segments(list(drawing.plot_xy(pushes.reshape(-1, 2, 2).cumsum(1))))
        if thoughts:
            route = np.concatenate(
                [thoughts.perceived.centre[step, None], thoughts.imagined.centre[step]]
            )
            routes.set_segments(list(drawing.plot_xy(route.T)))
            subgoals.set_offsets(drawing.plot_xy(route[1:][abs(np.diff(route, axis=0)) > 0.01]))
        last = index == len(frames) - 1
        clock.set_text(f"push {ticks.status.steps[-1]}: {outcome}" if last else f"push {push}")

    return plotting.animate(
        figure, [picture, shapes, routes, strokes, subgoals, clock], update, len(frames), 0.08
    )


def _replay(ticks: Tick) -> Iterator[_Frame]:
    """Simulates each step's pushes again, from its recorded scene, to see the arm between poses."""
    sim, slot = simulator.Simulator(1), np.zeros(1, int)
    posture = arm.inverse_kinematics(np.array([0.3, -0.4]))
    for step, pushes in enumerate(arm.limit_stroke(ticks.decision.action.astype(float))):
        scene: Scene = take(ticks.before.scene, step)
        sim.load({0: scene})
        yield _Frame(step, step * task.PUSHES_PER_STEP, np.append(posture, scene.pose))
        for index in np.flatnonzero(ticks.after.pushed[step]):
            (path,) = sim.push(slot, pushes[index, None])
            posture = path[-1, : arm.JOINTS]
            for moment in np.linspace(10, len(path) - 12, _FRAMES_PER_PUSH).astype(int):
                yield _Frame(step, step * task.PUSHES_PER_STEP + int(index) + 1, path[moment])


# Unoptimised, a frame takes over a second, so this overrides any setting for quick compiling.
@functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 3})
def _side_view(geoms: render.Geoms, rectangles: jax.Array) -> jax.Array:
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
