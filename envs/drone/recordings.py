"""Recorded flights: their columns, and the training examples that are drawn from them."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from envs.drone import camera, labels, scenes

Flights = Mapping[str, Any]

MOTION = np.array([0, 1, 3, 4])  # In the sensed state: the planar velocity, roll and pitch.
_STRETCHES_PER_LATER_IMAGE = 4


def columns(row: dict[str, Any], ticks: Any) -> dict[str, np.ndarray]:
    """One row per tick: the mission, the drone's state, and the command that it flew next."""
    return {
        "flight": np.full(row["steps"], row["episode"], np.int32),
        "kind": ticks.decision.info,
        "target": ticks.before.mission.target,
        "sentence": ticks.before.mission.sentence,
        "position": ticks.before.position,
        "state": ticks.before.state,
        "command": ticks.after.last_command,
        **ticks.before.mission.scene,
    }


def motion(state: Float[Any, "... state"]) -> Float[Any, "... 4"]:
    return state[..., MOTION]


def scene_of(flights: Flights) -> scenes.Scene:
    return scenes.Scene(**{name: flights[name] for name in scenes.Scene.__annotations__})


def stretch_starts(flights: Flights, commands: int) -> np.ndarray:
    """The rows that are followed by at least `commands` more of the same flight."""
    return np.flatnonzero(flights["flight"][:-commands] == flights["flight"][commands:])


def transitions(flights: Flights, action: str) -> dict[str, np.ndarray]:
    """How the sensed motion changes under that column's actions, and how far the drone moves."""
    rows, states = stretch_starts(flights, 1), motion(flights["state"])
    return {
        "episode": flights["flight"][rows],
        "state": states[rows],
        "action": flights[action][rows],
        "next_state": states[rows + 1],
        "moved": np.diff(flights["position"][:, :2], axis=0)[rows],
    }


def draw_stretches(
    flights: dict[str, Array],
    key: PRNGKeyArray,
    size: int,
    unroll: int,
    fresh_scenes: bool,
    floor_tint: bool = True,
) -> dict[str, Any]:
    """Recorded stretches of flight, rendered in their own scenes or each moved into a fresh one."""
    row_key, scene_key, tick_key = jax.random.split(key, 3)
    rows = jax.random.choice(row_key, flights["starts"], (size, 1)) + jnp.arange(unroll + 1)
    scene = jax.tree.map(lambda leaf: leaf[rows[:, 0]], scene_of(flights))
    path = flights["position"][rows]
    if fresh_scenes:
        restage = functools.partial(labels.restage, sample=functools.partial(_fresh_scene, flights))
        scene, path = jax.vmap(restage)(path, jax.random.split(scene_key, size))
    few = max(1, size // _STRETCHES_PER_LATER_IMAGE)
    later_tick = jax.random.randint(tick_key, (few,), 1, unroll + 1)
    view = jax.vmap(functools.partial(camera.view, floor_tint=floor_tint))
    return dict(
        image=view(scene, path[:, 0]),
        later_image=view(
            jax.tree.map(lambda leaf: leaf[:few], scene), path[jnp.arange(few), later_tick]
        ),
        later_tick=later_tick,
        action=flights["command"][rows[:, :-1]],
        state=flights["state"][rows],
        **vars(jax.vmap(jax.vmap(labels.label, (None, 0)))(scene, path)),
    )


def _fresh_scene(flights: dict[str, Any], key: PRNGKeyArray) -> scenes.Scene:
    """From the data's "scenes" if it has any: crowded ones take too long to draw in a step."""
    if "scenes" not in flights:
        return scenes.sample(key)
    row = jax.random.randint(key, (), 0, len(flights["scenes"].colour))
    return jax.tree.map(lambda leaf: leaf[row], flights["scenes"])
