"""A true simulator as a model, so that a planner's error can be told from a learned model's."""

from collections.abc import Callable
from typing import Any

import jax
from flax import struct
from jaxtyping import Array

from wm.dynamics import Dynamics, Outputs


class CompiledSimulator(Dynamics):
    """Its belief is the simulator's whole state."""

    # From (that state, an action) to the next, its observation, the reward and whether all ends.
    advance: Callable[..., tuple[Any, ...]] = struct.field(pytree_node=False)

    def step(self, belief: Any, action: Array, key: Any) -> tuple[Any, Outputs]:
        belief, observation, reward, terminated = self.advance(belief, action)
        return belief, Outputs(observation, reward, 1.0 * terminated)


class HostSimulator(Dynamics):
    """Its belief is a state vector, which NumPy code advances for all the plans at once."""

    advance: Callable[[Any, Any], Any] = struct.field(pytree_node=False)
    # From (state, action, next state) to the reward and whether all ends.
    judge: Callable[..., tuple[Any, Any]] = struct.field(pytree_node=False)

    def step(self, belief: Array, action: Array, key: Any) -> tuple[Array, Outputs]:
        def advance(state: Any, action: Any) -> Any:
            return self.advance(state, action).astype(state.dtype)

        after = jax.pure_callback(advance, belief, belief, action, vmap_method="broadcast_all")
        reward, terminated = self.judge(belief, action, after)
        return after, Outputs(after, 1.0 * reward, 1.0 * terminated)
