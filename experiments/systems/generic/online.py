"""Rounds of acting in an outside environment and refitting the model."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent
from experiments.harness.datasets import Dataset
from experiments.harness.online import Rounds
from experiments.harness.train_loop import Params, Stage
from experiments.systems.generic import agents, tasks, training
from experiments.systems.generic.collection import Collector
from wm.coordinates import Coordinates
from wm.guide import Guide
from wm.vector_dynamics import VectorDynamics

_GUIDE_STARTS = 8


def model(config: ConfigDict, params: Params) -> VectorDynamics:
    return VectorDynamics(training.network(config), Coordinates(), params.get("dynamics"))


def agent(name: str, config: ConfigDict, params: Params) -> Agent:
    """The action's bounds are kept with the parameters, so that the simulator need not be here."""
    scales = params.get("dynamics", {}).get("scales", {})
    bounds = scales["action_bounds"] if "action_bounds" in scales else _bounds(config)
    return agents.make(name, config, model(config, params), *bounds)


def stages(config: ConfigDict) -> list[Rounds]:
    def sizes() -> tuple[int, int]:
        spaces = tasks.environment(config).spaces
        return spaces.observation_size + len(spaces.action_low), spaces.observation_size + 1

    def prepare(transitions: Dataset, earlier: Params) -> dict[str, Any]:
        held_out = np.zeros((config.model.members, 2))
        examples = training.examples(Coordinates(), transitions, held_out, config.data.steps)
        axes = np.float32(tasks.environment(config).spaces.observation_axes)
        spaces = {"action_bounds": _bounds(config), "observation_axes": axes}
        return examples | {"scales": examples["scales"] | spaces}

    stage = training.stage(config, sizes, prepare, config.data.rounds)
    stage = _guided(config, stage) if config.train.guide_horizon else stage
    collector = functools.partial(Collector, config, functools.partial(_actor, config))
    return [Rounds(stage, config.data.rounds, collector)]


def _bounds(config: ConfigDict) -> np.ndarray:
    spaces = tasks.environment(config).spaces
    return np.array([spaces.action_low, spaces.action_high], np.float32)


def _guided(config: ConfigDict, stage: Stage) -> Stage:
    """Also trains the guide, to lower the planner's cost of no correction, from seen states."""

    def init(key: PRNGKeyArray) -> Any:
        spaces, (model_key, guide_key) = tasks.environment(config).spaces, jax.random.split(key)
        guide = Guide(len(spaces.action_low)).init(guide_key, jnp.zeros(spaces.observation_size))
        return stage.init(model_key) | {"guide": guide["params"]}

    def loss(variables: Any, data: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        model_key, row_key, noise_key = jax.random.split(key, 3)
        fixed = jax.lax.stop_gradient(variables) | {"guide": variables["guide"]}
        fixed["scales"] = fixed["scales"] | {"origin": 0}  # The features are shifted already.
        planner = _actor(config, fixed).replace(guide=fixed["guide"])
        rows = jax.random.randint(row_key, (_GUIDE_STARTS,), 0, data["count"])
        plans = jnp.zeros((_GUIDE_STARTS, config.train.guide_horizon, len(planner.low)))
        cost = planner.cost(data["features"][rows, : -len(planner.low)], noise_key, plans).mean()
        cost /= planner.reward_unit  # Tiny gradients would be lost under the optimiser's epsilon.
        fit, terms = stage.loss(variables, data, model_key)
        return fit + cost - jax.lax.stop_gradient(cost), terms

    return dataclasses.replace(stage, init=init, loss=loss)


def _actor(config: ConfigDict, variables: Any) -> Any:
    """Who collects: chance while there is no model, and then `data.planner`."""
    own = ConfigDict(config.to_dict() | {"planner": config.data.planner})
    name = "random" if variables is None else "planner"
    return agents.make(name, own, model(own, {"dynamics": variables}), *_bounds(config))
