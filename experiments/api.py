"""The public way to use a trained run from Python. docs/own.md has examples.

run = api.load("runs/gym")
agent = run.agent(cost=my_cost)
action = agent(observation)
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from envs.protocol import Decision
from experiments import systems
from experiments.harness import (
    cli,
    config,
    device,
    drivers,
    extensions,
    observations,
    options,
    run_folder,
    train_loop,
)
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.harness.schema import Settings, training_settings
from experiments.harness.system import System
from experiments.harness.train_loop import Params
from experiments.inputs import recipes
from wm import contract
from wm.recipe import Recipe

__all__ = ["Controller", "TrainedRun", "UserError", "check_model", "load"]


class Controller:
    """An agent for a control loop of your own. It remembers its last plan until `reset`."""

    decision: Decision | None  # The last one, with what the agent had in mind.

    def __init__(self, make: Callable[..., Any], reader: Callable[[bool], Any], seed: int) -> None:
        """`make` gives the agent for the cost's extra arguments, and `reader` its input's check."""

        def decide(carry: Any, observation: Any, extras: Any) -> Any:
            memory, key = carry
            key, now = jax.random.split(key)
            memory, decision = jax.device_put(make(*extras)).act(memory, observation, now)
            return (memory, key), decision

        self._agent = make()
        self._read = reader(self._agent.privileged)
        self._init, self._decide = jax.jit(self._agent.init), device.jit(decide)
        self.decision = None
        self.reset(seed)

    def reset(self, seed: int = 0) -> None:
        """Call it at the start of each episode."""
        init_key, key = jax.random.split(jax.random.key(seed))
        self._carry = self._init(init_key), key

    def __call__(self, observation: Any, *extras: Any) -> np.ndarray:
        """The next action. `extras`, such as a goal, are passed on to your cost function."""
        observation = self._read(observation)
        with drivers.precision_for(self._agent, observation):
            self._carry, decision = self._decide(self._carry, observation, extras)
        self.decision = decision
        return np.asarray(decision.action)


@dataclasses.dataclass(frozen=True)
class TrainedRun:
    system: System
    settings: Settings
    params: Params = dataclasses.field(repr=False)

    @property
    def config(self) -> ConfigDict:
        return config.nest(self.settings)

    @property
    def model(self) -> Any:
        """The world model, bound to its parameters."""
        return self.system.model(self.config, self.params)

    def _is_ready(self, agent: str) -> bool:
        """Whether all that the agent needs is trained. Some stages exist only in some configs."""
        stages = {stage.name for stage in self.system.stages(self.config)}
        return stages.intersection(self.system.schema.agents[agent]) <= self.params.keys()

    def agent(
        self, name: str | None = None, *, cost: Callable[..., Any] | None = None, seed: int = 0
    ) -> Controller:
        """By default, the agent that plans through the model."""
        schema = self.system.schema
        name = schema.parse("eval.agents", name or schema.main_agent, "as an agent's name")
        if name not in schema.agents or not self._is_ready(name):
            raise UserError(f"This run has not trained what the agent {name!r} needs.")
        if cost and "planner.cost" not in self.settings:
            raise UserError("This system's agents do not plan, so they take no cost.")

        def make(*extras: Any) -> Any:
            own = {"planner.cost": lambda *given: cost(*given, *extras)} if cost else {}
            return self.system.agent(name, config.nest(self.settings | own), self.params)

        reader = functools.partial(observations.reader, self.system, self.config, self.params)
        return Controller(make, reader, seed)


def load(workdir: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> TrainedRun:
    """Opens a run folder. `overrides` are dotted fields, such as {"planner.samples": 256}."""
    folder = cli.path(os.fspath(workdir) or ".")
    assert folder
    if not Run(folder, {}).manifest_path.is_file():
        raise UserError(f"No trained run in {folder}. {run_folder.HOW_TO_TRAIN}")
    schema = systems.schema(Run(folder, {}).recorded_settings()["system"])
    asked = {
        name: schema.parse(name, value, "in the overrides")
        for name, value in (overrides or {}).items()
    }
    if fixed := list(training_settings(asked)):
        raise UserError(f"{fixed[0]} is a training setting, which only a new run can change.")
    run = Run(folder, Run(folder, {}, schema).recorded_settings() | asked, schema).for_use(
        as_trained=True
    )
    schema.check_together(run.settings | {"eval.batch_size": 1})
    options.check_used([run.settings])
    device.configure()
    system = systems.load(run.settings["system"])
    finished = [each for each in system.stages(run.config) if train_loop.is_finished(run, each)]
    params = {stage.name: train_loop.trained_params(run, stage) for stage in finished}
    trained = TrainedRun(system, run.settings, params)
    if not any(needs and trained._is_ready(name) for name, needs in schema.agents.items()):
        raise UserError(f"Training in {folder} has not finished. {run_folder.HOW_TO_TRAIN}")
    return trained


def check_model(model: Recipe | str, **given: Any) -> None:
    """Trains a recipe briefly on a spring, and raises `UserError` if it breaks a promise.

    `model` is the recipe, or its name as in `model.name`, and then any options may follow.
    """
    device.configure()
    recipe = recipes.load(model, given) if isinstance(model, str) else model
    with extensions.blame("", "The model fails"):
        contract.check_recipe(recipe if isinstance(recipe, Recipe) else recipe(**given))
