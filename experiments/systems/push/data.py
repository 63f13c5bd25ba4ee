"""Collecting task-free pushes."""

from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import split_key
from envs.push import layouts, policies, recordings, task
from experiments.harness import collection
from experiments.harness.datasets import Dataset

_COUNTS = (5, 3, 5, 1, 5, 4, 5, 2, 5, 4)  # Of objects, from one episode to the next.
_PLAY = task.PushEnv(layouts.play_layouts(), "play", dense=False, objects=_COUNTS, kinds="seen")


def collect(config: ConfigDict, shard: int) -> Dataset:
    return play(split_key("train", config.seed), collection.numbers_in(shard, config.data.episodes))


def play(key: PRNGKeyArray, episodes: range) -> Dataset:
    return collection.whole_episodes(_PLAY, policies.Explorer(), key, episodes, recordings.columns)
