"""Collecting flights, and cutting them into stretches."""

import math

import numpy as np
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import policies, task
from envs.protocol import split_key
from experiments.harness import runner
from experiments.harness.datasets import Dataset

_FLIGHTS_PER_SHARD = 256
_SLOTS = 64


def shards(config: ConfigDict) -> int:
    return math.ceil(config.data.flights / _FLIGHTS_PER_SHARD)


def collect(config: ConfigDict, shard: int) -> Dataset:
    flights = range(config.data.flights)[shard * _FLIGHTS_PER_SHARD :][:_FLIGHTS_PER_SHARD]
    return explore(split_key("train", config.seed), flights)


def explore(key: PRNGKeyArray, flights: range) -> Dataset:
    """One row per tick: the scene, the drone's state, and the command that it flew next."""
    played = runner.record(task.DroneEnv(), policies.Explorer(), key, flights, _SLOTS)
    return runner.concatenate(
        [
            {
                "flight": np.full(row["steps"], row["episode"], np.int32),
                "kind": ticks.decision.info,
                "target": ticks.before.mission.target,
                "position": ticks.before.position,
                "state": ticks.before.state,
                "command": ticks.after.last_command,
                **ticks.before.mission.scene,
            }
            for row, ticks in played
            if row["outcome"] != "sim_error"
        ]
    )


def stretch_starts(flights: Dataset, commands: int) -> np.ndarray:
    """The rows that are followed by at least `commands` more of the same flight."""
    return np.flatnonzero(flights["flight"][:-commands] == flights["flight"][commands:])
