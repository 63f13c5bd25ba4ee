"""The classical answer to wind and delay: a disturbance observer for each possible delay.

Its model is a velocity that follows the delayed command, plus a constant drift, with a lag.
"""

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float


class Settings(struct.PyTreeNode):
    tick_s: float
    lag_s: float
    gain: float  # The share of each surprise that goes into the drift.


@chex.dataclass(frozen=True)
class Belief:
    """A row for each delay, from none."""

    velocity: Float[Array, " space"]
    sent: Float[Array, "delays space"]  # The latest commands, newest first.
    held: Bool[Array, " delays"]  # Which of them held position, when the model does not apply.
    drift: Float[Array, "delays space"]
    misfit: Float[Array, " delays"]


def init(delays: int, dimensions: int) -> Belief:
    zeros = jnp.zeros((delays, dimensions))
    return Belief(
        velocity=zeros[0], sent=zeros, held=jnp.zeros(delays, bool), drift=zeros, misfit=zeros[:, 0]
    )


def update(
    settings: Settings, belief: Belief, command: Array, held: Array, velocity: Array
) -> Belief:
    """Takes in the last tick's command, and the velocity that was measured after it."""
    sent = jnp.concatenate([command[None], belief.sent[:-1]])
    holds, kept = jnp.append(held, belief.held[:-1]), jnp.exp(-settings.tick_s / settings.lag_s)
    surprise = (velocity - kept * belief.velocity) / (1 - kept) - sent - belief.drift
    return Belief(
        velocity=velocity,
        sent=sent,
        held=holds,
        drift=belief.drift + settings.gain * surprise * ~holds[:, None],
        misfit=belief.misfit + (surprise**2).sum(-1) * ~holds.any(),
    )


def predict(
    settings: Settings, belief: Belief, commands: Float[Array, "samples horizon space"]
) -> Float[Array, "samples horizon space"]:
    """The displacement after each tick, under the delay that has fitted best."""
    delay, (samples, horizon, _) = belief.misfit.argmin(), commands.shape
    earlier = jnp.broadcast_to(belief.sent[::-1], (samples, *belief.sent.shape))
    queue = jnp.concatenate([earlier, commands], axis=1)
    aims = (
        jax.lax.dynamic_slice_in_dim(queue, len(belief.sent) - delay, horizon, 1)
        + belief.drift[delay]
    )
    kept = jnp.exp(-settings.tick_s / settings.lag_s)

    def tick(velocity: Array, aim: Array) -> tuple[Array, Array]:
        moved = settings.tick_s * aim + settings.lag_s * (1 - kept) * (velocity - aim)
        return aim + kept * (velocity - aim), moved

    start = jnp.broadcast_to(belief.velocity, aims[:, 0].shape)
    return jax.lax.scan(tick, start, aims.swapaxes(0, 1))[1].cumsum(0).swapaxes(0, 1)
