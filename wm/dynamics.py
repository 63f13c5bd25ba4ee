"""What every model offers to a planner, and the one rollout."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

Belief = Any
"""All that a model knows of the world at one moment: any pytree of arrays."""

Policy = Callable[[Array, Array], Array]
"""From a predicted state and one step of a plan to the action."""


class Outputs(NamedTuple):
    """What a model predicts of one step."""

    state: Float[Array, " state"]
    reward: Any = 0.0
    termination: Any = 0.0  # The probability that the episode ends here.
    std: Any = 0.0  # The predicted error in the change of each column.
    doubt: Any = 0.0  # That error as one number, in units of the usual change.


class Trajectory(NamedTuple):
    """Imagined steps. An ensemble adds an axis of members, after the horizon."""

    state: Float[Array, "horizon *members samples state"]
    action: Float[Array, "horizon *members samples action"]
    next_state: Float[Array, "horizon *members samples state"]
    reward: Float[Array, "horizon *members samples"]
    termination: Float[Array, "horizon *members samples"]
    doubt: Float[Array, "horizon *members samples"]


class Dynamics(struct.PyTreeNode):
    """A model with its parameters, used as a filter is: `observe`, `step`, `observe`, `step`.

    A subclass writes `step`, and if it has memory, `init` and `observe`. They are pure functions
    of one example; callers map them over batches. In a plan, `step` follows `step`.
    """

    unrolled: ClassVar[bool] = False  # For a step so cheap that a loop would cost more.

    def init(self) -> Belief:
        """The belief at the start of an episode. None means that the model has no memory."""
        return None

    def observe(self, belief: Belief, observation: Any) -> Belief:
        """Corrects a belief from `init` or `step` by what is observed."""
        return observation

    def step(self, belief: Belief, action: Array, key: Any) -> tuple[Belief, Outputs]:
        """Predicts what an action leads to."""
        raise NotImplementedError(f"{type(self).__name__} needs a method step(belief, action, key)")

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Any:
        """What `step` gets as its key, for so many steps. Noise is faster drawn here, at once."""
        return jax.random.split(key, shape)

    def rollout(
        self,
        belief: Belief,
        state: Float[Array, " state"],
        plans: Float[Array, "samples horizon action"],
        key: PRNGKeyArray,
        policy: Policy | None = None,
    ) -> Trajectory:
        """Follows each plan from `state`. All share one noise, so they differ by actions alone."""
        return rollout(self, belief, state, plans, self.noise(key, plans.shape[1:2]), policy)

    def remember(self, states: Any, actions: Array, valid: Array, key: PRNGKeyArray) -> Belief:
        """The belief after these earlier steps, of which only the `valid` ones count."""

        def take(belief: Belief, inputs: tuple[Any, ...]) -> tuple[Belief, None]:
            state, action, counts, noise = inputs
            after = typed_as(belief, self.step(self.observe(belief, state), action, noise)[0])
            return jax.tree.map(lambda new, old: jnp.where(counts, new, old), after, belief), None

        if (belief := self.init()) is None:
            return None
        return jax.lax.scan(take, belief, (states, actions, valid, self.noise(key, valid.shape)))[0]


def rollout(
    model: Dynamics, belief: Belief, state: Array, plans: Array, noise: Any, policy: Policy | None
) -> Trajectory:
    def step(carry: tuple[Belief, Array], inputs: tuple[Array, Any]) -> tuple[Any, Trajectory]:
        (belief, state), (planned, noise) = carry, inputs
        action = policy(state, planned) if policy else planned
        belief, outputs = model.step(belief, action, noise)
        after, reward, termination, _, doubt = outputs
        taken = Trajectory(state, action, after, reward, termination, doubt)
        return typed_as(carry, (belief, after)), taken

    def follow(plan: Array) -> Trajectory:
        return jax.lax.scan(step, (belief, state), (plan, noise))[1]

    def follow_unrolled(plan: Float[Array, "action horizon"]) -> list[Trajectory]:
        carry, steps = (belief, state), []
        for tick in range(plan.shape[1]):
            carry, taken = step(carry, (plan[:, tick], noise[tick]))
            steps.append(taken)
        return steps

    if not model.unrolled:
        return jax.vmap(follow, out_axes=1)(plans)
    # The samples stay on the last axis, along which a CPU vectorises.
    steps = jax.vmap(follow_unrolled, in_axes=-1, out_axes=-1)(plans.T)
    return jax.tree.map(lambda *each: jnp.stack(each, axis=-2).T.swapaxes(0, 1), *steps)


def typed_as(old: Any, new: Any) -> Any:
    """The new pytree in the old one's number types, which a loop must keep."""
    return jax.tree.map(lambda a, b: jnp.asarray(b, jnp.result_type(a)), old, new)
