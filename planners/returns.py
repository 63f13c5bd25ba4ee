"""The cost of a plan whose outcome is uncertain."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float


class Settings(struct.PyTreeNode):
    discount: float = 1.0
    caution: float = 0.0  # The weight of the particles' disagreement.


def cautious_cost(
    settings: Settings,
    costs: Float[Array, "horizon particles samples"],
    termination: Float[Array, "horizon particles samples"],
) -> Float[Array, " samples"]:
    """The mean over particles of the expected total cost, plus a share of its spread over them.

    A step counts by the probability that the episode lasts until it. A particle that is hopeful
    alone raises the spread, so it cannot carry a plan.
    """
    lasting = jnp.cumprod(settings.discount * (1 - termination[:-1]), axis=0)
    totals = costs[0] + (lasting * costs[1:]).sum(0)
    variance = totals.var(0)
    spread = jnp.sqrt(jnp.where(variance > 0, variance, 1)) * (variance > 0)  # A finite gradient.
    return totals.mean(0) + settings.caution * spread
