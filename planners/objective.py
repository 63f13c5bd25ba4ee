"""The cost of a plan, from the trajectories that a model imagines under it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Objective(NamedTuple):
    """Its functions take an imagined trajectory, whose axes are (horizon, *particles, samples).

    Particles are the outcomes that one plan may have, such as those of an ensemble's members.
    """

    # Also takes the plans. It gives each step's cost, or the whole plan's as a single step.
    running: Callable[[Any, Array], Float[Array, "steps *particles samples"]]
    # The cost of all that comes after the horizon, such as minus a learned value.
    terminal: Callable[[Any], Float[Array, "*particles samples"]] | None = None
    discount: Any = 1.0
    caution: Any = 0.0  # The weight of the particles' disagreement.
    terminates: bool = False  # Whether a step counts only by the chance of living to see it.

    def __call__(self, trajectory: Any, plans: Array) -> Float[Array, " samples"]:
        costs = self.running(trajectory, plans)
        # The weight of what comes after each step.
        kept = jnp.cumprod(self.discount * (1 - trajectory.termination * self.terminates), axis=0)
        totals = costs[0] + (kept[: len(costs) - 1] * costs[1:]).sum(0)
        if self.terminal:
            totals += kept[-1] * self.terminal(trajectory)
        return cautious_cost(totals, self.caution) if totals.ndim > 1 else totals


def cautious_cost(totals: Float[Array, "particles samples"], caution: Any) -> Array:
    """The mean over particles, plus a share of their spread.

    A particle that is hopeful alone raises the spread, so it cannot carry a plan.
    """
    variance = totals.var(0)
    spread = jnp.sqrt(jnp.where(variance > 0, variance, 1)) * (variance > 0)  # A finite gradient.
    return totals.mean(0) + caution * spread
