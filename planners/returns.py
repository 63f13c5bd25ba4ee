"""Control for the highest return, or for the least of a cost that is given for each step."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from planners import cem, mpc
from planners.objective import Objective
from planners.search import Search


class Settings(struct.PyTreeNode):
    discount: float = 1.0
    caution: float = 0.0
    doubt_weight: float = 0.0  # These two are in units of the reward's usual spread.
    correction_weight: float = 0.0


class Controller(struct.PyTreeNode):
    """Searches in −1..1, for corrections to the guide's actions if there is one."""

    search: Search
    model: mpc.Model
    settings: Settings
    low: Float[Any, " action"]
    high: Float[Any, " action"]
    reward_spread: Any = 1.0
    guide: Callable[[Array], Array] | None = None  # A pytree, from a state to an action in −1..1.
    # Each is of (state, action, next state), and takes the place of the predicted reward.
    step_reward: Callable[..., Array] | None = struct.field(pytree_node=False, default=None)
    step_cost: Callable[..., Array] | None = struct.field(pytree_node=False, default=None)

    def action(self, state: Array, planned: Array) -> Array:
        guided = planned if self.guide is None else planned + self.guide(state)
        return self.low + (self.high - self.low) * (jnp.clip(guided, -1, 1) + 1) / 2

    def running_cost(self, imagined: Any, plans: cem.Candidates) -> Array:
        def at_each_step(function: Callable[..., Array]) -> Array:
            each = jnp.vectorize(function, signature="(s),(a),(s)->()")
            return each(imagined.state, imagined.action, imagined.next_state)

        if self.step_cost:
            return at_each_step(self.step_cost)
        reward = at_each_step(self.step_reward) if self.step_reward else imagined.reward
        penalty = self.settings.doubt_weight * imagined.doubt
        if self.guide is not None:  # Where all plans do equally well, the guide is left alone.
            effort = jnp.expand_dims((plans**2).sum(-1).T, tuple(range(1, penalty.ndim - 1)))
            penalty += self.settings.correction_weight * effort
        return self.reward_spread * penalty - reward

    def problem(self, state: Array, noise_key: PRNGKeyArray) -> mpc.Problem:
        objective = Objective(
            self.running_cost,
            discount=self.settings.discount,
            caution=self.settings.caution,
            # Under a cost, ignore termination, or the planner would end the episode to stop paying.
            terminates=self.step_cost is None,
        )
        reach = 1 if self.guide is None else 2  # Enough to overrule the guide.
        constrain = functools.partial(jnp.clip, min=-reach, max=reach)
        return mpc.Problem(objective, constrain, state, noise_key, self.action)

    def cost(self, belief: Any, state: Array, plans: cem.Candidates, key: PRNGKeyArray) -> Array:
        return mpc.cost(self.model, self.problem(state, key), belief, plans)

    def init(self) -> mpc.Memory:
        return mpc.init(self.search, self.model, len(self.low))

    def act(
        self, memory: mpc.Memory, state: Array, observation: Any, key: PRNGKeyArray
    ) -> tuple[mpc.Memory, mpc.Info]:
        """`observation` is what the model is given: the state, unless the model needs more."""

        def execute(found: cem.Info) -> Array:
            """With no plan, the safe action is the allowed one nearest to zero."""
            action = jnp.where(found.failed, 0, self.action(state, found.actions[0]))
            return jnp.clip(action, self.low, self.high)

        noise_key, search_key = jax.random.split(key)
        problem = self.problem(state, noise_key)._replace(execute=execute)
        return mpc.act(self.search, self.model, problem, memory, observation, search_key)
