"""The drone in wind: its flights, the ensemble that learns their dynamics, and its agents."""

import dataclasses
from typing import Any

from ml_collections import ConfigDict

from envs.drone import airframe, recordings, weather, wind_task
from envs.protocol import Agent, split_key
from experiments.harness import collection, device
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from experiments.inputs import recipes
from experiments.systems.drone import agents, fields, figures, system, training
from wm import history_dynamics
from wm.ensemble import Ensemble
from wm.motion.disturbance import DisturbanceObserver
from wm.vector import mlp
from wm.vector.scales import Scales, Sizes

_SIZES = Sizes(len(recordings.MOTION), 3)
_OUTLIER_DEVIATIONS = 3.0


def _environment(config: ConfigDict) -> wind_task.WindEnv:
    return wind_task.WindEnv(**config.env, floor_tint=config.data.floor_tint)


def _collect(config: ConfigDict, shard: int) -> Dataset:
    def columns(row: dict[str, Any], ticks: Any) -> Dataset:
        """What is flown lags behind what is asked, so both are kept."""
        return recordings.columns(row, ticks) | {"action": ticks.decision.action}

    env, key = wind_task.WindEnv(wind_max=config.data.wind_max), split_key("train", config.seed)
    numbers = collection.numbers_in(shard, config.data.flights)
    return collection.whole_episodes(env, wind_task.Explorer(), key, numbers, columns)


def _model(config: ConfigDict, params: Params, precision: str = "float32") -> Ensemble:
    if config.model.name != "default":
        return training.own_motion(config, params, _SIZES)
    network = mlp.Network(config.model.member_width, precision=precision)
    recipe = history_dynamics.recipe(network, _OUTLIER_DEVIATIONS, config.model.history)
    untrained = Ensemble(recipe, config.model.members, None, Scales.blank(_SIZES))
    return recipes.trained(config, untrained, params.get("dynamics"))


def _stages(config: ConfigDict) -> list[Stage]:
    def prepare(flights: Dataset, earlier: Params) -> Any:
        rows = recordings.transitions(flights, "action")
        return history_dynamics.table(_SIZES, rows, config.model.history)

    dynamics = training.own_motion_stages(config, _SIZES, "action")
    dynamics = dynamics or [training.motion_stage(config, _model(config, {}), prepare)]
    return [training.world_model_stage(config), training.selector_stage(config), *dynamics]


def _agent(name: str, config: ConfigDict, params: Params) -> Agent:
    planner = config.planner
    if name == "latent":
        model = _model(config, params, device.planning_precision(planner.precision))
        return agents.pilot(config, params, model, "predicted")
    if name == "observer":
        tuning = airframe.TICK_S, planner.observer_lag_s, planner.observer_gain
        observer = DisturbanceObserver(weather.MAX_DELAY_TICKS + 1, *tuning)
        return agents.pilot(config, params, observer, "sensed")
    return wind_task.Expert() if name == "expert" else agents.make(name, config, params)


SYSTEM = dataclasses.replace(
    system.SYSTEM,
    title="The drone in wind: learned dynamics against an observer",
    schema=fields.WIND,
    collect=_collect,
    stages=_stages,
    model=_model,
    environment=_environment,
    agent=_agent,
    sections=figures.flights,
)
