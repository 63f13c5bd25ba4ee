"""A small policy that steadies a planner's rollouts, and is trained inside the model.

No fixed sequence of actions keeps an unstable system upright for long, so search alone is blind
to what happens later. The planner therefore searches for corrections to this policy's feedback.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from wm.vector import sequences
from wm.vector.scales import Scales, blurred

_STARTS = 8


class Guide(nn.Module):
    actions: int
    width: int = 32

    @nn.compact
    def __call__(self, state: Float[Array, "... state"]) -> Float[Array, "... actions"]:
        """From a standardised state to an action in −1..1."""
        hidden = nn.hard_swish(nn.Dense(self.width)(nn.hard_swish(nn.Dense(self.width)(state))))
        return nn.soft_sign(nn.Dense(self.actions, kernel_init=nn.initializers.zeros)(hidden))


class TrainedGuide(struct.PyTreeNode):
    """It takes a state in the robot's own units."""

    params: Any
    scales: Scales

    def __call__(self, state: Float[Array, " state"]) -> Any:
        guide = Guide(self.scales.sizes.action)
        return guide.apply({"params": self.params}, self.scales.standardised(state))


def guide_loss(
    controller_of: Callable[[Any], Any],
    variables: Any,
    data: Any,
    horizon: int,
    row_key: PRNGKeyArray,
    noise_key: PRNGKeyArray,
) -> Float[Array, ""]:
    """The cost of following the guide from recorded states. Only the guide gets a gradient.

    `controller_of` gives, for the variables, their `model` and the `cost` of plans through it.
    """
    fixed = jax.lax.stop_gradient(variables) | {"guide": variables["guide"]}
    scales, size = fixed["scales"], data["rows"]["state"].shape[-1]
    gain, mean = (scales[name][:size] for name in ("feature_gain", "feature_mean"))
    # A column that float32 would blur, such as a position on a map, is measured from its origin.
    origin = scales["origin"][:size]
    far = blurred(origin, scales["target_std"][:size])
    shifted = scales | {"origin": scales["origin"].at[:size].set(jnp.where(far, 0, origin))}
    controller = controller_of(fixed | {"scales": shifted})
    model = controller.model

    def from_end_of(steps: sequences.Batch) -> Array:
        from_origin = steps.features[:, :size] / jnp.where(gain > 0, gain, 1) + mean
        states = jnp.where(far, from_origin, steps.state)
        last = steps.mask[:, 0].sum() - 1
        uncorrected = jnp.zeros((1, horizon, model.scales.sizes.action))
        earlier = model.remember(states, steps.action, jnp.arange(len(states)) < last, row_key)
        belief = model.observe(earlier, states[last])
        return controller.cost(belief, states[last], uncorrected, noise_key)

    costs = jax.vmap(from_end_of)(sequences.draw(data, row_key, (_STARTS,), model.recipe.length))
    unit = scales["target_std"][-1]  # Tiny gradients would be lost under the optimiser's epsilon.
    return costs.mean() / jnp.where(unit > 0, unit, 1)
