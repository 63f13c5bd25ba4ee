"""Drawing a scene from above, and animating a flight."""

import functools
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from envs.drone import airframe, camera, scenes
from experiments.harness import plotting
from experiments.harness.chunks import map_in_chunks
from experiments.harness.robot import Played
from experiments.harness.runner import Tick
from experiments.systems.drone.agents import Diagnostics, Pilot

_FRAMES_PER_CALL = 16


def scene_of(ticks: Tick) -> scenes.Scene:
    return jax.tree.map(lambda leaf: leaf[0], ticks.before.mission.scene)


def pillar_rgb(scene: scenes.Scene, pillar: int) -> tuple[float, float, float]:
    return camera.PILLAR_RGB[int(scene.colour[pillar])]


def target_name(ticks: Tick) -> str:
    scene, pillar = scene_of(ticks), ticks.before.mission.target[0]
    return f"{scenes.COLOURS[int(scene.colour[pillar])]} {scenes.SHAPES[int(scene.shape[pillar])]}"


def path_of(ticks: Tick) -> np.ndarray:
    return np.concatenate([ticks.before.position[:1], ticks.after.position])


def draw_scene(panel: Axes, scene: scenes.Scene) -> None:
    """The pillars, and the goal circle of each."""
    half = scenes.PILLAR_HALF_WIDTH_M
    goals = np.asarray(jax.jit(scenes.hover_points)(scene))[scene.colour != scenes.ABSENT]
    for pillar, goal in enumerate(goals):
        (x, y), rgb = scene.pillar_xy[pillar].tolist(), pillar_rgb(scene, pillar)
        if scenes.is_box(scene)[pillar]:
            panel.add_patch(Rectangle((x - half, y - half), 2 * half, 2 * half, color=rgb))
        else:
            panel.add_patch(Circle((x, y), half, color=rgb))
        panel.add_patch(Circle(goal, scenes.GOAL_RADIUS_M, color=rgb, alpha=0.18, linewidth=0))
    side = max(2.1, np.abs(scene.pillar_xy[:, 1]).max() + 0.4)
    panel.set(xlim=(-3.4, 3.4), ylim=(-side, side), aspect="equal")


def animate(played: Played, title: str = "") -> bytes:
    """The onboard camera beside the view from above, with what the planner had in mind."""
    env, name, agent, row, ticks = played
    title, outcome = title or f"{name}, sent to the {target_name(ticks)}", row["outcome"]
    scene, path, info = scene_of(ticks), path_of(ticks), ticks.decision.info
    images = map_in_chunks(lambda part: _views(scene, part, env.floor_tint), path, _FRAMES_PER_CALL)
    figure = Figure(figsize=(9.6, 3.9), dpi=90)
    onboard = figure.add_axes((0.015, 0.09, 0.4, 0.74))
    above = figure.add_axes((0.465, 0.09, 0.525, 0.74))
    figure.suptitle(textwrap.shorten(title, 100), parse_math=False)
    onboard.set_title("onboard camera", fontsize="medium")
    onboard.set_axis_off()
    above.set_title("from above (m)", fontsize="medium")
    draw_scene(above, scene)
    picture = onboard.imshow(images[0], interpolation="nearest")
    clock = figure.text(0.215, 0.03, "", ha="center")
    (trail,) = above.plot([], [], color="0.35", linewidth=1)
    (drone,) = above.plot([], [], "ko", markersize=5, label="drone")
    moving: list[Artist] = [picture, clock, trail]
    if isinstance(agent, Pilot):
        plans = map_in_chunks(functools.partial(_imagined_paths, agent), info, _FRAMES_PER_CALL)
        plans += path[:-1, None, None, :2]
        goals = np.where(info.goal.known[:, None], path[:-1, :2] + info.goal.offset, np.nan)
        candidates = LineCollection(
            [], color="tab:purple", alpha=0.3, linewidth=1, label="candidates"
        )
        above.add_collection(candidates)
        (best,) = above.plot([], [], color="tab:orange", linewidth=1.5, label="plan")
        (goal,) = above.plot([], [], "k+", markersize=9, label="estimated goal")
        moving += [candidates, best, goal]
    above.legend(loc="lower left", fontsize="small", frameon=False)

    def update(frame: int) -> None:
        last = frame == len(path) - 1
        picture.set_data(images[frame])
        clock.set_text(f"{frame * airframe.TICK_S:.1f} s" + (f": {outcome}" if last else ""))
        trail.set_data(*path[: frame + 1, :2].T)
        drone.set_data(*path[frame, :2, None])
        if isinstance(agent, Pilot):
            tick = min(frame, len(plans) - 1)
            candidates.set_segments(list(plans[tick, 1:]))
            best.set_data(*plans[tick, 0].T)
            goal.set_data(*goals[tick, :, None])

    return plotting.animate(figure, [*moving, drone], update, len(path), airframe.TICK_S / 2)


_views = jax.jit(jax.vmap(camera.view, (None, 0, None)), static_argnums=2)


@jax.jit
def _imagined_paths(pilot: Pilot, info: Diagnostics) -> jax.Array:
    """At each tick: the path of the chosen plan, then those of the candidates."""
    paths = jax.vmap(pilot.controller.expected_paths)(info.belief, info.plans)
    return jnp.pad(paths, ((0, 0), (0, 0), (1, 0), (0, 0)))
