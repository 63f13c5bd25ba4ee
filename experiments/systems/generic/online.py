"""Rounds of acting in an outside environment and refitting the model."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent
from experiments.harness.datasets import Dataset
from experiments.harness.online import Rounds
from experiments.harness.train_loop import AnyStage, Params, Stage
from experiments.inputs import recipes
from experiments.systems.generic import agents, tasks
from wm.guide import Guide, guide_loss
from wm.vector import sequences
from wm.vector.scales import Sizes
from wm.vector_dynamics import VectorDynamics


def model(config: ConfigDict, params: Params) -> VectorDynamics:
    return agents.model(config, _spaces(config, params)[0], params.get("dynamics"))


def agent(name: str, config: ConfigDict, params: Params, group: Any = None) -> Any:
    bounds, guide = _spaces(config, params)[1], params.get("dynamics", {}).get("guide")
    if name == "random":
        return agents.Random(*np.asarray(bounds, float))
    made = agents.planner(config, group or config.planner, model(config, params), guide, bounds)
    controller = made.controller
    if config.data.reward and not controller.step_cost:  # What is given need not be learned.
        controller = controller.replace(step_reward=tasks.step_reward(config))
    if name == "oracle":
        controller = controller.replace(model=tasks.simulator(config))
    return made.replace(controller=controller, privileged=name == "oracle")


def stages(config: ConfigDict) -> Sequence[AnyStage]:
    def prepare(rows: Dataset, earlier: Params) -> dict[str, Any]:
        sizes, bounds = _spaces(config, {})
        # Room for all the rows to come, so that one program serves every round.
        table = sequences.table(sizes, rows, rows["inherited"].sum() + config.data.steps)
        axes = np.float32(tasks.environment(config).spaces.observation_axes)
        spaces = {"action_bounds": bounds, "observation_axes": axes}
        return table | {"scales": table["scales"] | spaces}

    def actor(params: Params) -> Agent:
        return agent("planner" if params else "random", config, params, config.data.planner)

    untrained, rounds = functools.partial(model, config, {}), config.data.rounds
    stage = recipes.stage(config, agents.recipe(config), untrained, prepare, config.train, rounds)
    stage = _guided(config, stage) if config.train.guide_horizon else stage
    return Rounds([stage], functools.partial(tasks.environment, config), actor).each_stage()


def _spaces(config: ConfigDict, params: Params) -> tuple[Sizes, np.ndarray]:
    """The action's bounds are kept with the parameters, so that the simulator need not be here."""
    if "action_bounds" in (scales := params.get("dynamics", {}).get("scales", {})):
        bounds = scales["action_bounds"]
        return Sizes(len(scales["target_mean"]) - 1, bounds.shape[1]), bounds
    spaces = tasks.environment(config).spaces
    bounds = np.array([spaces.action_low, spaces.action_high], np.float32)
    return Sizes(spaces.observation_size, bounds.shape[1]), bounds


def _guided(config: ConfigDict, stage: Stage) -> Stage:
    """Also trains the guide, to lower the planner's cost of no correction."""

    def init(key: PRNGKeyArray) -> Any:
        sizes, (model_key, guide_key) = _spaces(config, {})[0], jax.random.split(key)
        guide = Guide(sizes.action).init(guide_key, jnp.zeros(sizes.state))
        return stage.init(model_key) | {"guide": guide["params"]}

    def controller(variables: Any) -> Any:
        bounds, dynamics = _spaces(config, {})[1], model(config, {"dynamics": variables})
        planner = agents.planner(config, config.data.planner, dynamics, variables["guide"], bounds)
        return planner.controller

    def loss(variables: Any, data: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        model_key, *keys = jax.random.split(key, 3)
        cost = guide_loss(controller, variables, data, config.train.guide_horizon, *keys)
        fit, terms = stage.loss(variables, data, model_key)
        return fit + cost - jax.lax.stop_gradient(cost), terms

    return dataclasses.replace(stage, init=init, loss=loss)
