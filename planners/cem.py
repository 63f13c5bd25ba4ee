"""The cross-entropy method (CEM) for receding-horizon control, with iCEM's two additions.

`plan` is the algorithm. The last part of this file only makes it fast on a CPU.
"""

import functools
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Candidates = Float[Array, "samples horizon action"]
CostFn = Callable[[Candidates], Float[Array, " samples"]]
Constraint = Callable[[Candidates], Candidates]


class Settings(struct.PyTreeNode):
    """The static fields fix array shapes; the rest is traced, and can be mapped over."""

    samples: int = struct.field(pytree_node=False, default=64)
    rounds: int = struct.field(pytree_node=False, default=4)
    elites: int = 8
    initial_std: float = 0.3
    min_std: float = 0.001
    noise_exponent: float = 0.0  # iCEM's β: 0 is white noise, and 2 a random walk.
    elite_reuse: float = 0.0  # The share of elites that stay for the next round.


@chex.dataclass(frozen=True)
class State:
    warm_start: Float[Array, "horizon action"]


@chex.dataclass(frozen=True)
class Info:
    actions: Float[Array, "horizon action"]  # The sequence to follow.
    cost: Float[Array, ""]  # The least among the last round's candidates.
    failed: Bool[Array, ""]  # No candidate had a finite cost; `actions` is the warm start.
    candidates: Candidates  # Those of the last round.


def init(horizon: int, action_size: int) -> State:
    return State(warm_start=jnp.zeros((horizon, action_size)))


def plan(
    settings: Settings,
    cost: CostFn,
    state: State,
    key: PRNGKeyArray,
    constrain: Constraint = lambda candidates: candidates,
) -> tuple[State, Info]:
    """Refines the warm start in `state`, and shifts the result to warm-start the next step.

    `constrain` maps samples to allowed actions before they are scored. The best sequence so far,
    at first the warm start, is a candidate in every round. A non-finite cost loses to any other.
    """
    chex.assert_rank(state.warm_start, 2)
    reused = jnp.maximum(1, jnp.round(settings.elite_reuse * settings.elites))

    def refine(carry: tuple[Array, ...], seeds: Array) -> tuple[tuple[Array, ...], None]:
        mean, std, last, _, kept = carry
        noise = coloured_noise(seeds, settings.samples, settings.noise_exponent)
        candidates, costs = score(cost, constrain, jnp.where(kept, last, mean + std * noise))
        rank = _rank(costs)
        elite = (rank < settings.elites) & (costs < jnp.inf)
        centre, spread, count = _moments(candidates, elite)
        mean = jnp.where(count > 0, centre, mean)
        std = jnp.where(count > 0, jnp.maximum(spread, settings.min_std), std).astype(mean.dtype)
        return (mean, std, candidates, costs, rank < reused), None

    mean, first = _transposed(state.warm_start), jnp.arange(settings.samples) == 0
    std, costs = jnp.full_like(mean, settings.initial_std), jnp.zeros(len(first), mean.dtype)
    carry: tuple[Array, ...] = (mean, std, mean.repeat(settings.samples, -1), costs, first)
    seeds = noise_seeds(key, settings.rounds, state)
    (_, _, candidates, costs, _), _ = jax.lax.scan(refine, carry, seeds)
    return conclude(candidates[..., costs.argmin()].T, candidates, costs)


def choose(candidates: Candidates, costs: Float[Array, " samples"]) -> tuple[State, Info]:
    """What a planner of your own returns, to follow the cheapest of its candidates."""
    costs = jnp.where(jnp.isfinite(costs), costs, jnp.inf)
    return conclude(candidates[costs.argmin()], candidates.T, costs)


# Speed on a CPU. It vectorises along the last axis, so candidates are held transposed.

Transposed = Float[Array, "action horizon samples"]
_MOST_COMPARED = 256  # Up to here, comparing all pairs beats a sort.


def score(cost: CostFn, constrain: Constraint, proposals: Transposed) -> tuple[Transposed, Array]:
    """The allowed form of each proposal, and its cost: infinite where that is not finite."""
    # Without the barrier, XLA makes the candidates anew for each of their uses.
    candidates = jax.lax.optimization_barrier(constrain(proposals.T).T.astype(proposals.dtype))
    costs = jnp.asarray(cost(candidates.T), proposals.dtype)
    chex.assert_shape(costs, candidates.shape[-1:])
    return candidates, jnp.where(jnp.isfinite(costs), costs, jnp.inf)


def conclude(actions: Array, candidates: Transposed, costs: Array) -> tuple[State, Info]:
    """The next step's warm start, and the report of this one."""
    least = costs.min()
    info = Info(actions=actions, cost=least, failed=jnp.isinf(least), candidates=candidates.T)
    return State(warm_start=jnp.concatenate([actions[1:], actions[-1:]])), info


def noise_seeds(key: PRNGKeyArray, rounds: int, state: State) -> Array:
    """What `coloured_noise` needs for each round."""
    return jax.random.bits(key, (rounds, *state.warm_start.T.shape), jnp.uint16)


def coloured_noise(seeds: Array, samples: int, exponent: float) -> Transposed:
    """Unit Gaussian noise whose power along the horizon falls as 1 / frequency ** exponent.

    Fresh draws would take longer than all the rest of a small plan, so each row of samples is read
    from a fixed bank of them, at the place that its seed gives.
    """
    bank, horizon = jnp.asarray(_bank(2**16 + samples)), seeds.shape[1]

    def white() -> Array:
        rows = jax.vmap(lambda seed: jax.lax.dynamic_slice(bank, (seed,), (samples,)))
        return jax.vmap(rows)(seeds)

    def coloured() -> Array:
        steps = np.arange(horizon)
        amplitude = np.maximum(np.minimum(steps, horizon - steps), 1) ** (-exponent / 2)
        kernel = np.cos(2 * np.pi / horizon * np.outer(steps, steps)) @ amplitude
        kernel = (kernel / jnp.linalg.norm(kernel)).astype(bank.dtype)
        return kernel[(steps[:, None] - steps) % horizon] @ white()

    return jax.lax.cond(exponent == 0, white, coloured)


@functools.cache
def _bank(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(size, np.float32)


def _transposed(actions: Float[Array, "horizon action"]) -> Transposed:
    return actions.T[..., None]


def _moments(candidates: Transposed, chosen: Bool[Array, " samples"]) -> tuple[Array, ...]:
    """The mean, standard deviation and number of the chosen. Products beat masked sums."""
    weights = jnp.where(chosen, 1, 0).astype(candidates.dtype)
    count = weights @ weights
    mean = (candidates @ weights)[..., None] / count
    return mean, jnp.sqrt(((candidates - mean) ** 2 @ weights)[..., None] / count), count


def _rank(costs: Float[Array, " samples"]) -> Array:
    """From 0 for the least. Of equal costs, the earlier ranks first."""
    order = jnp.arange(len(costs))
    if len(costs) > _MOST_COMPARED:
        return jnp.zeros_like(order).at[costs.argsort()].set(order)
    ahead = jnp.where(order[:, None] < order, costs[:, None] <= costs, costs[:, None] < costs)
    return ahead.sum(0, dtype=float)
