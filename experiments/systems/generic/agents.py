"""The planner through a model, and a random floor. Both act in the robot's own units."""

from typing import Any, ClassVar

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Decision, Memoryless, Program
from experiments.harness import device, extensions
from experiments.inputs import recipes
from planners import mpc, returns
from planners.search import PLANNERS, Search, fill
from wm.guide import TrainedGuide
from wm.recipe import Recipe
from wm.vector import mlp
from wm.vector.scales import Scales, Sizes
from wm.vector_dynamics import VectorDynamics


class Random(Memoryless):
    privileged: ClassVar[bool] = False

    low: Float[Any, " action"]
    high: Float[Any, " action"]

    def act(self, memory: None, observation: Array, key: PRNGKeyArray) -> tuple[None, Decision]:
        share = jax.random.uniform(key, self.low.shape, float)
        return None, Decision(action=self.low + (self.high - self.low) * share)


class Planner(Program):
    """If privileged, it may be given the simulator's own state beside the observation."""

    controller: returns.Controller
    scales: Scales
    privileged: bool = struct.field(pytree_node=False, default=False)

    def needs_float64(self, observation: np.ndarray) -> bool:
        bounds = self.controller.low, self.controller.high
        return not self.privileged and self.scales.needs_float64(observation, *bounds)

    def init(self, key: PRNGKeyArray) -> mpc.Memory:
        return self.controller.init()

    def act(self, memory: mpc.Memory, seen: Any, key: PRNGKeyArray) -> tuple[mpc.Memory, Decision]:
        state, observation = seen if isinstance(seen, tuple) else (seen, seen)
        memory, info = self.controller.act(memory, state, observation, key)
        return memory, Decision(action=info.action, planner_failed=info.search.failed)


def recipe(config: ConfigDict, precision: str = "float32") -> Recipe:
    network = mlp.Network(config.model.width, config.model.depth, precision)
    return recipes.chosen(config, mlp.recipe(network, config.train.outlier_deviations))


def model(config: ConfigDict, sizes: Sizes, variables: Any = None) -> VectorDynamics:
    untrained = VectorDynamics(recipe(config), config.model.members, None, Scales.blank(sizes))
    return recipes.trained(config, untrained, variables)


def planner(
    config: ConfigDict, group: Any, model: VectorDynamics, guide: Any, bounds: Any
) -> Planner:
    """`group` is the config's `planner` or `data.planner`."""
    step_cost = extensions.resolve(group.cost, {"default": None}, extensions.COST)
    low, high = np.asarray(bounds, float)
    controller = returns.Controller(
        Search.of(extensions.planner(group, PLANNERS), group),
        model.replace(recipe=recipe(config, device.planning_precision(group.precision))),
        fill(returns.Settings, group),
        low,
        high,
        reward_spread=model.scales.values["target_std"][-1],
        # The guide was trained for the reward, so it does not serve another cost.
        guide=TrainedGuide(guide, model.scales) if guide and not step_cost else None,
        step_cost=step_cost,
    )
    return Planner(controller, model.scales, cpu_batch=1)


def observation_form(params: Any) -> tuple[int, int]:
    scales = params["dynamics"]["scales"]  # Their last target is the reward.
    return len(scales["target_mean"]) - 1, int(scales.get("observation_axes", 1))
