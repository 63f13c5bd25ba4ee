"""Rounds of acting in an outside environment and refitting the model."""

import dataclasses
import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent, split_key
from experiments.harness import runner
from experiments.harness.datasets import Dataset
from experiments.harness.errors import UserError
from experiments.harness.online import Rounds
from experiments.harness.train_loop import Params, Stage
from experiments.systems.generic import agents, tasks, training
from wm.coordinates import Coordinates
from wm.guide import Guide
from wm.vector_dynamics import VectorDynamics

_GUIDE_STARTS = 8


def model(config: ConfigDict, params: Params) -> VectorDynamics:
    return VectorDynamics(training.network(config), Coordinates(), params.get("dynamics"))


def agent(name: str, config: ConfigDict, params: Params) -> Agent:
    spaces = tasks.environment(config).spaces
    return agents.make(name, config, model(config, params), spaces.action_low, spaces.action_high)


def stages(config: ConfigDict) -> list[Rounds]:
    def sizes() -> tuple[int, int]:
        spaces = tasks.environment(config).spaces
        return spaces.observation_size + len(spaces.action_low), spaces.observation_size + 1

    def prepare(transitions: Dataset, earlier: Params) -> dict[str, Any]:
        held_out = np.zeros((config.model.members, 2))
        return training.examples(Coordinates(), transitions, held_out, config.data.steps)

    stage = training.stage(config, sizes, prepare, config.data.rounds)
    stage = _guided(config, stage) if config.train.guide_horizon else stage
    return [Rounds(stage, config.data.rounds, functools.partial(collect, config))]


def _guided(config: ConfigDict, stage: Stage) -> Stage:
    """Also trains the guide, to lower the planner's cost of no correction, from seen states."""

    def init(key: PRNGKeyArray) -> Any:
        spaces, (model_key, guide_key) = tasks.environment(config).spaces, jax.random.split(key)
        guide = Guide(len(spaces.action_low)).init(guide_key, jnp.zeros(spaces.observation_size))
        return stage.init(model_key) | {"guide": guide["params"]}

    def loss(variables: Any, data: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        model_key, row_key, noise_key = jax.random.split(key, 3)
        fixed = jax.lax.stop_gradient(variables) | {"guide": variables["guide"]}
        planner = _collector("planner", config, fixed).replace(guide=fixed["guide"])
        rows = jax.random.randint(row_key, (_GUIDE_STARTS,), 0, data["count"])
        plans = jnp.zeros((_GUIDE_STARTS, config.train.guide_horizon, len(planner.low)))
        cost = planner.cost(data["features"][rows, : -len(planner.low)], noise_key, plans).mean()
        fit, terms = stage.loss(variables, data, model_key)
        return fit + cost - jax.lax.stop_gradient(cost), terms

    return dataclasses.replace(stage, init=init, loss=loss)


def _collector(name: str, config: ConfigDict, variables: Any) -> Any:
    own = ConfigDict(config.to_dict() | {"planner": config.data.planner})
    return agent(name, own, {"dynamics": variables})


def collect(config: ConfigDict, number: int, variables: Any) -> Dataset:
    """A round's exact share of the steps: at random at first, and then by `data.planner`."""
    data, env = config.data, tasks.environment(config)
    left = data.steps * (number + 1) // data.rounds - data.steps * number // data.rounds
    actor = _collector("planner" if number else "random", config, variables)
    key, parts = jax.random.fold_in(split_key("train", config.seed), number), []
    numbers = itertools.count()
    while left > 0:
        ((row, ticks),) = runner.record(env.cut_at(left), actor, key, [next(numbers)], slots=1)
        was_cut = row["outcome"] == "truncated" and row["steps"] == left < env.time_limit
        left -= row["steps"]
        if row["outcome"] != "sim_error":
            last = np.arange(row["steps"]) == row["steps"] - 1
            parts.append(
                {
                    "state": ticks.before,
                    "action": ticks.decision.action,
                    "next_state": ticks.after,
                    "reward": ticks.status.reward,
                    "terminated": ticks.status.terminated,
                    "last": last,
                    "cut": last & was_cut,
                }
            )
    if not parts:
        raise UserError(f"Every episode of round {number} gave a number that is not finite.")
    return runner.concatenate(parts)
