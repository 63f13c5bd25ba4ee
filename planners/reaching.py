"""Reaching a point by velocity commands: the goal filter, the cost of a plan and the stop rule."""

import itertools

import chex
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float


class Settings(struct.PyTreeNode):
    filter_gain: float = 0.3
    smoothness_weight: float = 0.5
    terminal_weight: float = 1.0
    stop_radius_m: float = 0.12
    stop_speed_m_s: float = 0.08


@chex.dataclass(frozen=True)
class Goal:
    """The estimated offset from the robot to its goal."""

    offset: Float[Array, " space"]
    known: Bool[Array, ""]  # Whether the goal has been seen yet.


def unseen_goal(dimensions: int) -> Goal:
    return Goal(offset=jnp.zeros(dimensions), known=jnp.bool(False))


def filter_goal(
    settings: Settings,
    goal: Goal,
    moved: Float[Array, " space"],
    measurement: Float[Array, " space"],
    seen: Bool[Array, ""],
) -> Goal:
    """Carries the estimate along by `moved`, then blends in the measurement if there is one."""
    seen = seen & jnp.isfinite(measurement).all()
    prior = goal.offset - moved
    gain = jnp.where(goal.known, settings.filter_gain, 1.0)
    offset = jnp.where(seen, prior + gain * (measurement - prior), prior)
    return Goal(offset=offset, known=goal.known | seen)


def integrate(
    commands: Float[Array, "... horizon space"], tick_s: float
) -> Float[Array, "... horizon space"]:
    """The displacement after each command, for a robot that does exactly as it is told."""
    return tick_s * jnp.stack(list(itertools.accumulate(_steps(commands))), axis=1).T


def plan_cost(
    settings: Settings,
    offsets: Float[Array, "samples horizon space"],
    commands: Float[Array, "samples horizon space"],
    last_command: Float[Array, " space"],
) -> Float[Array, " samples"]:
    """Stay near the goal, change the command gently, and end at rest."""
    horizon = commands.shape[1]
    flown = [last_command[:, None], *_steps(commands)]
    distance = sum(map(_squared, _steps(offsets)))
    roughness = sum(_squared(after - before) for before, after in itertools.pairwise(flown))
    running = (distance + settings.smoothness_weight * roughness) / horizon
    return running + settings.terminal_weight * _squared(flown[-1])


def should_stop(settings: Settings, goal: Goal, speed_m_s: Float[Array, ""]) -> Bool[Array, ""]:
    near = jnp.linalg.norm(goal.offset) < settings.stop_radius_m
    return goal.known & near & (speed_m_s < settings.stop_speed_m_s)


# Sums over the short axes are written out, on the transposed arrays that a planner holds. XLA then
# fuses a whole cost into one vectorised loop over the samples.


def _steps(path: Float[Array, "... horizon space"]) -> list[Float[Array, "space ..."]]:
    return [path.T[:, step] for step in range(path.shape[-2])]


def _squared(vectors: Float[Array, "space samples"]) -> Float[Array, " samples"]:
    first, *rest = (vectors[axis] ** 2 for axis in range(len(vectors)))
    return sum(rest, first)
