"""An episode as a GIF: the arm, beside the table from above with the imagined subgoals."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import mujoco
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from envs import render
from envs.push import arm, side_view, simulator
from experiments.harness import plotting
from experiments.harness.robot import Demo, Played
from experiments.systems.push import drawing
from planners.shooting import take


def show(config: ConfigDict, played: Played) -> Demo:
    task, reward = played.env.task, "dense" if played.env.dense else "sparse"
    return Demo(
        {"task": task, "reward": reward}, animate(played, f"{played.name}: {task}, {reward} reward")
    )


def animate(played: Played, title: str) -> bytes:
    ticks, outcome = played.ticks, played.row["outcome"]
    scene, layout = take(ticks.before.scene, 0), played.env.layouts[ticks.before.layout[0]]
    model = simulator.mujoco_model(scene)
    frames = list(side_view.frames(ticks))
    info = ticks.decision.info
    data, tiles = mujoco.MjData(model), drawing.rectangles(layout)
    texture = jnp.array([[*low, *high, *rgb] for low, high, rgb in tiles])

    figure = Figure(figsize=(9.6, 3.9), dpi=90)
    side = figure.add_axes((0.0, 0.02, 0.46, 0.88))
    above = figure.add_axes((0.47, 0.12, 0.52, 0.78))
    figure.suptitle(title)
    side.set_axis_off()
    drawing.draw_table(above, layout)
    picture = side.imshow(np.zeros((300, 396, 3), np.uint8), interpolation="nearest")
    shapes = drawing.draw_objects(above, scene)
    strokes = LineCollection([], color="black", linewidth=1.5, label="pushes")
    routes = LineCollection([], colors=drawing.colours(scene), linewidth=1.2, linestyles=":")
    ring: Any = {"facecolors": "white", "edgecolors": "black", "linewidths": 0.8}
    subgoals = above.scatter([], [], s=22, label="imagined subgoals", **ring)
    above.add_collection(strokes)
    above.add_collection(routes)
    handles = [strokes, subgoals] if info else [strokes]
    figure.legend(handles=handles, loc="lower right", ncols=2, frameon=False, fontsize="small")
    clock = figure.text(0.485, 0.04, "")

    def update(index: int) -> None:
        step, push, data.qpos = frames[index]
        mujoco.mj_kinematics(model, data)
        picture.set_data(np.asarray(side_view.picture(render.geoms_of(model, data), texture)))
        moved = dataclasses.replace(scene, pose=data.qpos[arm.JOINTS :].reshape(-1, 7))
        shapes.set_verts(drawing.footprints(moved)[0])
        pushes = arm.limit_stroke(ticks.decision.action[step])
        strokes.set_segments(list(drawing.plot_xy(pushes.reshape(-1, 2, 2).cumsum(1))))
        if info:
            route = np.concatenate([info.perceived.centre[step, None], info.imagined.centre[step]])
            routes.set_segments(list(drawing.plot_xy(route.T)))
            subgoals.set_offsets(drawing.plot_xy(route[1:][abs(np.diff(route, axis=0)) > 0.01]))
        last = index == len(frames) - 1
        clock.set_text(f"push {ticks.status.steps[-1]}: {outcome}" if last else f"push {push}")

    return plotting.animate(
        figure, [picture, shapes, routes, strokes, subgoals, clock], update, len(frames), 0.08
    )
