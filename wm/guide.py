"""A small policy that steadies a planner's rollouts.

No fixed sequence of actions keeps an unstable system upright for long, so search alone is blind
to what happens later. The planner therefore searches for corrections to this policy's feedback.
"""

import flax.linen as nn
from jaxtyping import Array, Float


class Guide(nn.Module):
    actions: int
    width: int = 32

    @nn.compact
    def __call__(self, state: Float[Array, "... state"]) -> Float[Array, "... actions"]:
        """From a standardised state to an action in −1..1."""
        hidden = nn.hard_swish(nn.Dense(self.width)(nn.hard_swish(nn.Dense(self.width)(state))))
        return nn.soft_sign(nn.Dense(self.actions, kernel_init=nn.initializers.zeros)(hidden))
