"""Collecting task-free pushes."""

import math

import numpy as np
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import split_key
from envs.push import arm, layouts, policies, task
from experiments.harness import runner
from experiments.harness.datasets import Dataset

_EPISODES_PER_SHARD = 256
_SLOTS = 64
_PLAY = task.PushEnv(
    layouts.play_layouts(),
    "play",
    dense=False,
    objects=(5, 3, 5, 1, 5, 4, 5, 2, 5, 4),
    kinds="seen",
)


def shards(config: ConfigDict) -> int:
    return math.ceil(config.data.episodes / _EPISODES_PER_SHARD)


def collect(config: ConfigDict, shard: int) -> Dataset:
    episodes = range(config.data.episodes)[shard * _EPISODES_PER_SHARD :][:_EPISODES_PER_SHARD]
    return play(split_key("train", config.seed), episodes)


def play(key: PRNGKeyArray, episodes: range) -> Dataset:
    """One row per whole step: the scene, three pushes, and the poses after each."""
    parts = []
    for row, ticks in runner.record(_PLAY, policies.Explorer(), key, episodes, _SLOTS):
        if row["outcome"] != "sim_error":
            columns = {
                "episode": np.full(len(ticks.before.layout), row["episode"], np.int32),
                "kind": ticks.before.scene.kind.astype(np.int32),
                "scale": ticks.before.scene.scale.astype(np.float32),
                "pose": ticks.before.scene.pose.astype(np.float32),
                "pushes": arm.limit_stroke(ticks.decision.action).astype(np.float32),
                "trail": ticks.after.trail,
            }
            parts.append(
                {
                    name: column[: row["steps"] // task.PUSHES_PER_STEP]
                    for name, column in columns.items()
                }
            )
    return runner.concatenate(parts)
