"""A model learned from logs, as the harness sees it."""

from typing import Any, NoReturn

from ml_collections import ConfigDict

from envs.protocol import Agent
from experiments.harness.errors import UserError
from experiments.harness.system import Offline, System
from experiments.harness.train_loop import Params
from experiments.systems.generic import agents
from experiments.systems.generic.logs import data, fields, results, training
from experiments.systems.generic.training import observation_form


def _no_environment(*arguments: Any) -> NoReturn:
    raise UserError(
        "A run trained from logs has no environment to play in. Score it with evaluate.py, or"
        " control your robot through experiments.api."
    )


def _agent(name: str, config: ConfigDict, params: Params) -> Agent:
    """It keeps each action within the range that the log holds."""
    if not params:
        _no_environment()
    if config.planner.cost == "default":
        raise UserError("A log has no reward, so its agent needs your cost: run.agent(cost=...).")
    bounds = params["summary"]["action_low"], params["summary"]["action_high"]
    return agents.make(name, config, training.model(config, params), *bounds)


def _check(config: ConfigDict) -> None:
    log = data.collect(config)
    if config.eval.path:
        data.to_score(config, log)


SYSTEM = System(
    title="A world model from logs",
    schema=fields.SCHEMA,
    shards=lambda config: 1,
    collect=data.collect,
    stages=training.stages,
    model=training.model,
    environment=_no_environment,
    agent=_agent,
    demo=_no_environment,
    offline=Offline(_check, results.evaluate, results.FILES),
    observation_form=observation_form,
)
