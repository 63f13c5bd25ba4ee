"""Flights in wind, and the ensemble that learns their dynamics."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from envs.drone import wind_task
from envs.protocol import split_key
from experiments.harness import train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from experiments.systems.drone import data, training
from wm import ensemble, history_dynamics
from wm.history_dynamics import History

_BATCH_SIZE, _LEARNING_RATE, _OUTLIER_DEVIATIONS = 256, 0.01, 3.0
_SENSED = np.array([0, 1, 3, 4])  # The planar velocity, roll and pitch.


def sensed(state: Float[Any, "... state"]) -> Float[Any, "... 4"]:
    return state[..., _SENSED]


def at_rest(ticks: int) -> History:
    """Every flight starts from a hover."""
    return History(
        sensed=np.zeros((ticks, len(_SENSED)), np.float32), action=np.zeros((ticks, 3), np.float32)
    )


def network(config: ConfigDict) -> ensemble.Ensemble:
    return ensemble.Ensemble(config.model.members, config.model.member_width)


def collect(config: ConfigDict, shard: int) -> Dataset:
    key, env = split_key("train", config.seed), wind_task.WindEnv(wind_max=config.data.wind_max)
    return data.fly(key, data.flights_of(config, shard), wind_task.Explorer(), env)


def stages(config: ConfigDict) -> list[Stage]:
    return [*training.stages(config), _dynamics_stage(config)]


def transitions(flights: Dataset, ticks: int) -> tuple[Array, Array]:
    """The features and targets of each row that has a successor."""
    rows, flight = data.stretch_starts(flights, 1), flights["flight"]

    def window(values: np.ndarray, latest: np.ndarray) -> np.ndarray:
        past = latest[:, None] + np.arange(1 - ticks, 1)
        begun = (past >= 0) & (flight[past] == flight[rows, None])
        return np.asarray(values[past] * begun[..., None])

    states, position = sensed(flights["state"]), flights["position"][:, :2]
    history = History(sensed=window(states, rows), action=window(flights["action"], rows - 1))
    return (
        history_dynamics.features(history, flights["action"][rows]),
        history_dynamics.targets(history, states[rows + 1], position[rows + 1] - position[rows]),
    )


def _dynamics_stage(config: ConfigDict) -> Stage:
    model, steps, ticks = network(config), config.train.dynamics_steps, config.model.history

    def init(key: Array) -> Any:
        features = history_dynamics.features(at_rest(ticks), np.zeros(3))
        return model.fresh(key, len(features), len(_SENSED) + 2)

    def prepare(flights: Dataset, earlier: Params) -> dict[str, Any]:
        features, targets = map(np.asarray, transitions(flights, ticks))
        return ensemble.examples(
            features, targets, np.zeros(len(targets)), np.zeros((model.members, 2))
        )

    return Stage(
        "dynamics",
        steps,
        ensemble.keeping_scales(train_loop.muon(_LEARNING_RATE, steps)),
        init,
        prepare,
        functools.partial(ensemble.sampled_loss, model, _BATCH_SIZE, _OUTLIER_DEVIATIONS),
        ensemble.with_scales,
    )
