"""The cross-entropy method (CEM) for receding-horizon control."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Candidates = Float[Array, "samples horizon action"]
CostFn = Callable[[Candidates], Float[Array, " samples"]]


class Settings(struct.PyTreeNode):
    """The counts fix array shapes; the rest is traced, and can be mapped over."""

    samples: int = struct.field(pytree_node=False, default=64)
    rounds: int = struct.field(pytree_node=False, default=4)
    elites: int = struct.field(pytree_node=False, default=8)
    initial_std: float = 0.3
    min_std: float = 0.001


@chex.dataclass(frozen=True)
class State:
    warm_start: Float[Array, "horizon action"]


@chex.dataclass(frozen=True)
class Info:
    actions: Float[Array, "horizon action"]  # The best sequence found.
    cost: Float[Array, ""]
    failed: Bool[Array, ""]  # No candidate had a finite cost; `actions` is the warm start.
    candidates: Candidates  # Those of the last round.


def init(horizon: int, action_size: int) -> State:
    return State(warm_start=jnp.zeros((horizon, action_size)))


def plan(
    settings: Settings,
    cost: CostFn,
    state: State,
    key: PRNGKeyArray,
    constrain: Callable[[Candidates], Candidates] = lambda candidates: candidates,
) -> tuple[State, Info]:
    """Refines the warm start in `state`, and shifts the result to warm-start the next step.

    `constrain` maps samples to allowed actions before they are scored. The best sequence so far,
    at first the warm start, is a candidate in every round. A non-finite cost loses to any other.
    """
    chex.assert_rank(state.warm_start, 2)
    chex.assert_scalar_in(settings.elites, 1, settings.samples)

    def refine(
        carry: tuple[Array, ...], noise: Candidates
    ) -> tuple[tuple[Array, ...], tuple[Array, Array]]:
        mean, std, best = carry
        candidates = constrain((mean + std * noise).at[0].set(best))
        costs = cost(candidates)
        chex.assert_shape(costs, (settings.samples,))
        scores, order = jax.lax.top_k(
            jnp.where(jnp.isfinite(costs), -costs, -jnp.inf), settings.elites
        )
        elites, usable = candidates[order], jnp.isfinite(scores)[:, None, None]
        mean = jnp.where(usable[0], elites.mean(0, where=usable), mean)
        std = jnp.where(usable[0], jnp.maximum(elites.std(0, where=usable), settings.min_std), std)
        return (mean, std, elites[0]), (-scores[0], candidates)

    start = state.warm_start
    noise = jax.random.normal(key, (settings.rounds, settings.samples, *start.shape))
    carry: tuple[Array, ...] = (start, jnp.full_like(start, settings.initial_std), start)
    (_, _, best), (costs, candidates) = jax.lax.scan(refine, carry, noise)
    info = Info(
        actions=best, cost=costs[-1], failed=jnp.isinf(costs[-1]), candidates=candidates[-1]
    )
    return State(warm_start=jnp.concatenate([best[1:], best[-1:]])), info
