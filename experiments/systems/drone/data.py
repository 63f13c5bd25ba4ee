"""Collecting flights, and cutting them into stretches."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import policies, scenes, task
from envs.protocol import Agent, split_key
from experiments.harness import runner
from experiments.harness.datasets import Dataset

_FLIGHTS_PER_SHARD = 256
_SLOTS = 64
_SMOOTH_TICKS = 50  # The source ends exploration flights after 10 s.


def environment(config: ConfigDict) -> task.DroneEnv:
    return task.DroneEnv(floor_tint=config.data.floor_tint)


def shards(config: ConfigDict) -> int:
    return math.ceil(config.data.flights / _FLIGHTS_PER_SHARD)


def flights_of(config: ConfigDict, shard: int) -> range:
    return range(config.data.flights)[shard * _FLIGHTS_PER_SHARD :][:_FLIGHTS_PER_SHARD]


def collect(config: ConfigDict, shard: int) -> Dataset:
    """The expert flies the first flights, and an explorer the rest."""
    data, key = config.data, split_key("train", config.seed)
    flights = flights_of(config, shard)
    experts = max(0, round(data.expert_share * data.flights) - flights[0])
    env = task.DroneEnv(scene_count=data.scenes or task.ENDLESS)
    exploring: tuple[Agent, task.DroneEnv] = (policies.Explorer(), env)
    if data.exploration == "smooth":
        exploring = (policies.SmoothExplorer(), env.replace(time_limit_ticks=_SMOOTH_TICKS))
    parts = ((flights[:experts], policies.Expert(), env), (flights[experts:], *exploring))
    return runner.concatenate([fly(key, *part) for part in parts if part[0]])


def explore(key: PRNGKeyArray, flights: range) -> Dataset:
    return fly(key, flights, policies.Explorer(), task.DroneEnv())


def scene_of(flights: Mapping[str, Any]) -> scenes.Scene:
    return scenes.Scene(**{name: flights[name] for name in scenes.Scene.__annotations__})


def fly(key: PRNGKeyArray, flights: range, pilot: Agent, env: task.DroneEnv) -> Dataset:
    """One row per tick: the mission, the drone's state, and the command that it flew next."""
    played = runner.record(env, pilot, key, flights, _SLOTS)
    return runner.concatenate(
        [
            {
                "flight": np.full(row["steps"], row["episode"], np.int32),
                "kind": ticks.decision.info,
                "target": ticks.before.mission.target,
                "sentence": ticks.before.mission.sentence,
                "position": ticks.before.position,
                "state": ticks.before.state,
                "command": ticks.after.last_command,
                **ticks.before.mission.scene,
                # Outdoors, what is flown lags behind what is asked.
                **({} if ticks.before.weather is None else {"action": ticks.decision.action}),
            }
            for row, ticks in played
            if row["outcome"] != "sim_error"
        ]
    )


def stretch_starts(flights: Dataset, commands: int) -> np.ndarray:
    """The rows that are followed by at least `commands` more of the same flight."""
    return np.flatnonzero(flights["flight"][:-commands] == flights["flight"][commands:])
