"""CAVIN's planner: effect codes give subgoals, and motion codes reach the first of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from planners import shooting


class Settings(struct.PyTreeNode):
    """The low level draws as many samples as the high one, shared among its finalists.

    With one finalist this is the published planner. With more, a plan whose first subgoal proves
    out of reach gives way to the next: each loses `gap_weight` times its gap from its score.
    """

    high: shooting.Settings = shooting.Settings()
    gap_weight: float = 250.0


class Motions(NamedTuple):
    """The low level. `gap` is how far actions end from a subgoal; infinite if they break a rule."""

    draw: Callable[[PRNGKeyArray, Any, int], Array]  # (key, effect code, count) → actions
    gap: Callable[[Array, Any], Float[Array, " samples"]]  # (actions, subgoal)


@chex.dataclass(frozen=True)
class Info:
    actions: Array
    gap: Float[Array, ""]
    failed: Bool[Array, ""]  # Nothing had a finite cost, so `actions` must not be carried out.


def plan(
    settings: Settings,
    effects: shooting.Problem,
    motions: Motions,
    start: Any,
    last: shooting.Plan,
    key: PRNGKeyArray,
) -> tuple[shooting.Plan, Info]:
    """The chosen plan, to pass as `last` next time, and the actions for its first subgoal."""
    high_key, low_key = jax.random.split(key)
    finalists = shooting.search(settings.high, effects, start, last, high_key)

    def realise(plan: shooting.Plan, key: PRNGKeyArray) -> tuple[Array, Array]:
        effect, subgoal = shooting.take((plan.codes, plan.states), 0)
        actions = motions.draw(key, effect, settings.high.samples // settings.high.finalists)
        gaps = motions.gap(actions, subgoal)
        gaps = jnp.where(jnp.isfinite(gaps), gaps, jnp.inf)
        return actions[gaps.argmin()], gaps.min()

    actions, gaps = jax.vmap(realise)(finalists, jax.random.split(low_key, settings.high.finalists))
    worth = jnp.where(jnp.isfinite(gaps), finalists.score - settings.gap_weight * gaps, -jnp.inf)
    best = worth.argmax()
    info = Info(actions=actions[best], gap=gaps[best], failed=~jnp.isfinite(worth[best]))
    return shooting.take(finalists, best), info
