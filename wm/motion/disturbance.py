"""The classical answer to wind and delay: a disturbance observer for each possible delay."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from wm.dynamics import Dynamics, Outputs


class Belief(NamedTuple):
    """A row for each delay, from none."""

    position: Float[Array, "2"]
    velocity: Float[Array, "delays 2"]
    sent: Float[Array, "delays 2"]  # The latest commands, newest first.
    held: Bool[Array, " delays"]  # Which of them held position, when the model does not apply.
    drift: Float[Array, "delays 2"]
    misfit: Float[Array, " delays"]


class DisturbanceObserver(Dynamics):
    """The velocity follows the delayed command plus a constant drift, with a lag.

    It predicts by the delay that has fitted best. A third number in an action holds position.
    """

    delays: int = struct.field(pytree_node=False)
    tick_s: float
    lag_s: float
    gain: float  # The share of each surprise that goes into the drift.

    def init(self) -> Belief:
        zeros, held = jnp.zeros((self.delays, 2)), jnp.zeros(self.delays, bool)
        return Belief(zeros[0], zeros, sent=zeros, held=held, drift=zeros, misfit=zeros[:, 0])

    def observe(self, belief: Belief, observation: Array) -> Belief:
        """The observation starts with the velocity."""
        surprise = (observation[:2] - belief.velocity) / self._followed()
        return belief._replace(
            position=jnp.zeros(2),
            velocity=jnp.tile(observation[:2], (self.delays, 1)),
            drift=belief.drift + self.gain * surprise * ~belief.held[:, None],
            misfit=belief.misfit + (surprise**2).sum(-1) * ~belief.held.any(),
        )

    def step(self, belief: Belief, action: Array, key: Any) -> tuple[Belief, Outputs]:
        sent = jnp.concatenate([action[None, :2], belief.sent[:-1]])
        aim = sent + belief.drift
        gained = self._followed() * (aim - belief.velocity)
        moved = (self.tick_s * aim - self.lag_s * gained)[belief.misfit.argmin()]
        held = jnp.append((action[2:] > 0).any(), belief.held[:-1])
        position, velocity = belief.position + moved, belief.velocity + gained
        belief = belief._replace(position=position, velocity=velocity, sent=sent, held=held)
        return belief, Outputs(belief.position)

    def _followed(self) -> Array:
        """The share of the way to its aim that the velocity goes in a tick."""
        return 1 - jnp.exp(-self.tick_s / self.lag_s)
