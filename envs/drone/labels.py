"""Training examples for perception: viewpoints in fresh scenes, and what is true there."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from envs.drone import camera, scenes

_SCATTER_M = 0.3


@chex.dataclass(frozen=True)
class Labels:
    """The facts about each colour's pillar. Those of an absent colour are zero."""

    offset: Float[Array, "colours 2"]  # From the drone to the hover point.
    present: Bool[Array, " colours"]
    in_view: Bool[Array, " colours"]
    shape: Int[Array, " colours"]


def label(scene: scenes.Scene, position: Float[Array, "3"]) -> Labels:
    has_colour = scene.colour == jnp.arange(len(scenes.COLOURS))[:, None]
    return Labels(
        offset=(has_colour[..., None] * (scenes.hover_points(scene) - position[:2])).sum(1),
        present=has_colour.any(1),
        in_view=(has_colour & camera.pillars_in_view(scene, position)).any(1),
        shape=(has_colour * scene.shape).sum(1),
    )


def restage(
    path: Float[Array, "ticks 3"],
    key: PRNGKeyArray,
    sample: Callable[[PRNGKeyArray], scenes.Scene] = scenes.sample,
) -> tuple[scenes.Scene, Float[Array, "ticks 3"]]:
    """Moves a stretch of recorded flight into a fresh scene, most often close to a hover point.

    The airframe flies the same everywhere, so the moved path is as real as the recorded one.
    """
    scene_key, along_key, scatter_key = jax.random.split(key, 3)
    scene = sample(scene_key)
    goal = scenes.hover_points(scene)[0]
    # Clipping puts many paths at the goal, and some at the start, where shapes are checked.
    along = jnp.clip(jax.random.uniform(along_key, minval=-0.25, maxval=1.15), 0, 1) ** 1.5
    xy = goal + along * (scene.start_xy - goal) + _SCATTER_M * jax.random.normal(scatter_key, (2,))
    return scene, path + jnp.append(xy - path[0, :2], 0)
