"""The planner through the ensemble, and a random floor. Both act in the robot's own units."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent, Decision, Program
from experiments.harness import device, extensions
from planners import cem, returns
from planners.search import PLANNERS, Search, fill
from wm.ensemble import standardised
from wm.guide import Guide
from wm.vector_dynamics import VectorDynamics

_MOST_RANGES_FROM_ZERO = 1e4


class Random(Program):
    privileged: ClassVar[bool] = False

    low: Float[Any, " action"]
    high: Float[Any, " action"]

    def init(self, key: PRNGKeyArray) -> Any:
        return None

    def act(self, memory: Any, observation: Array, key: PRNGKeyArray) -> tuple[Any, Decision]:
        return None, Decision(
            action=self.scaled(jax.random.uniform(key, self.low.shape, float, -1))
        )

    def scaled(self, action: Array) -> Array:
        """From −1..1 to the bounds."""
        return self.low + (self.high - self.low) * (action + 1) / 2


class Planner(Random):
    """Searches in −1..1, for corrections to its guide's actions if it has one.

    `step_cost`, if given, takes the place of the learned reward.
    """

    cpu_batch: ClassVar[int] = 1

    model: VectorDynamics
    guide: Any
    correction_weight: float
    doubt_weight: float
    search: Search
    weighing: returns.Settings
    step_cost: Callable[..., Array] | None = struct.field(pytree_node=False)

    @property
    def reward_unit(self) -> Array:
        """The reward's usual spread, or 1 if it has none."""
        spread = self.model.variables["scales"]["target_std"][-1]
        return jnp.where(spread > 0, spread, 1)

    def needs_float64(self, observation: np.ndarray) -> bool:
        """For a state or an action that lies very far from zero, such as a position on a map."""
        low, high = np.asarray(self.low), np.asarray(self.high)
        distant = (np.abs(low) > _MOST_RANGES_FROM_ZERO * (high - low)).any(where=high > low)
        return bool(distant) or self.model.needs_float64(observation)

    def action(self, state: Array, planned: Array) -> Array:
        if self.guide is not None:
            seen = standardised(self.model.variables["scales"], self.model.shifted(state))
            planned += Guide(len(self.low)).bind({"params": self.guide})(seen)
        return self.scaled(jnp.clip(planned, -1, 1))

    def cost(self, state: Array, key: PRNGKeyArray, plans: cem.Candidates) -> Array:
        path = self.model.imagine(state, plans, key, self.action)
        if self.step_cost:  # It runs on past a termination, which would otherwise be a way out.
            each = jnp.vectorize(self.step_cost, signature="(s),(a),(s)->()")
            costs = each(path.state, path.action, path.next_state)
            return returns.cautious_cost(self.weighing, costs, jnp.zeros(costs.shape))
        unit = self.model.variables["scales"]["target_std"][-1]  # The reward's usual size.
        costs = unit * self.doubt_weight * path.doubt - path.reward
        if self.guide is not None:  # Where all plans do equally well, the guide is left alone.
            costs += unit * self.correction_weight * (plans**2).sum(-1).T[:, None]
        return returns.cautious_cost(self.weighing, costs, path.termination)

    def init(self, key: PRNGKeyArray) -> cem.State:
        return _rounded(self.search.init(len(self.low)), jnp.float32)

    def act(
        self, memory: cem.State, observation: Array, key: PRNGKeyArray
    ) -> tuple[cem.State, Decision]:
        noise_key, search_key = jax.random.split(key)
        reach = 1 if self.guide is None else 2  # Enough to overrule the guide.
        memory, found = self.search.plan(
            functools.partial(self.cost, observation, noise_key),
            _rounded(memory, float),
            search_key,
            lambda plans: jnp.clip(plans, -reach, reach),
        )
        # With no plan, the safe action is the allowed one nearest to zero.
        action = jnp.where(found.failed, 0, self.action(observation, found.actions[0]))
        return _rounded(memory, jnp.float32), Decision(
            action=jnp.clip(action, self.low, self.high), planner_failed=found.failed
        )


def _rounded(memory: cem.State, dtype: Any) -> cem.State:
    """Between calls the memory is float32, whichever precision each call plans in."""
    return jax.tree.map(lambda leaf: leaf.astype(dtype), memory)


def make(name: str, config: ConfigDict, model: VectorDynamics, low: Any, high: Any) -> Agent:
    low, high, planner = np.asarray(low, float), np.asarray(high, float), config.planner
    if name == "random":
        return Random(low, high)
    step_cost = extensions.resolve(planner.cost, {"default": None}, extensions.COST)
    return Planner(
        low,
        high,
        model.replace(
            ensemble=model.ensemble.clone(precision=device.planning_precision(planner.precision))
        ),
        None if step_cost else (model.variables or {}).get("guide"),  # It serves the reward alone.
        planner.correction_weight,
        planner.doubt_weight,
        Search.of(extensions.resolve(planner.name, PLANNERS, extensions.PLAN), planner),
        fill(returns.Settings, planner),
        step_cost,
    )
