"""Model predictive path integral control (MPPI), behind the interface of `cem`."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from planners import cem


class Settings(struct.PyTreeNode):
    samples: int = struct.field(pytree_node=False, default=256)
    rounds: int = struct.field(pytree_node=False, default=1)
    initial_std: float = 0.3  # It stays so in every round.
    temperature: float = 0.01  # λ, in the cost's units.
    noise_exponent: float = 0.0


def plan(
    settings: Settings,
    cost: cem.CostFn,
    state: cem.State,
    key: PRNGKeyArray,
    constrain: cem.Constraint = lambda candidates: candidates,
) -> tuple[cem.State, cem.Info]:
    """Moves the warm start to the mean of its perturbations, weighted by exp(−cost / λ).

    The mean itself is always a candidate. Any cost of effort belongs in `cost`. If the allowed
    actions form a convex set, the result is one of them.
    """

    def refine(carry: tuple[Array, ...], seeds: Array) -> tuple[tuple[Array, ...], None]:
        mean, noise = carry[0], cem.coloured_noise(seeds, settings.samples, settings.noise_exponent)
        std = jnp.where(jnp.arange(settings.samples) == 0, 0, settings.initial_std)
        candidates, costs = cem.score(
            cost, constrain, mean[..., None] + (std * noise).astype(mean.dtype)
        )
        weight = jax.nn.softmax((costs.min() - costs) / settings.temperature).astype(mean.dtype)
        mean = jnp.where(costs.min() < jnp.inf, (weight * candidates).sum(-1), mean)
        return (mean, candidates, costs), None

    start, costs = state.warm_start.T, jnp.zeros(settings.samples, state.warm_start.dtype)
    carry: tuple[Array, ...] = (start, start[..., None].repeat(settings.samples, -1), costs)
    seeds = cem.noise_seeds(key, settings.rounds, state)
    (mean, candidates, costs), _ = jax.lax.scan(refine, carry, seeds)
    return cem.conclude(mean.T, candidates, costs)
