"""Which flights the drone learns from."""

from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import policies, recordings, task
from envs.protocol import Agent, split_key
from experiments.harness import collection, datasets
from experiments.harness.datasets import Dataset

_SMOOTH_TICKS = 50  # The source ends exploration flights after 10 s.


def collect(config: ConfigDict, shard: int) -> Dataset:
    """The expert flies the first flights, and an explorer the rest."""
    data, key = config.data, split_key("train", config.seed)
    flights = collection.numbers_in(shard, data.flights)
    experts = max(0, round(data.expert_share * data.flights) - flights[0])
    env = task.DroneEnv(scene_count=data.scenes or task.ENDLESS)
    explorer: Agent = policies.Explorer()
    roamed = env
    if data.exploration == "smooth":
        explorer, roamed = policies.SmoothExplorer(), env.replace(time_limit_ticks=_SMOOTH_TICKS)
    parts = ((env, policies.Expert(), flights[:experts]), (roamed, explorer, flights[experts:]))
    return datasets.joined([_fly(key, *part) for part in parts if part[-1]])


def _fly(key: PRNGKeyArray, env: task.DroneEnv, pilot: Agent, flights: range) -> Dataset:
    return collection.whole_episodes(env, pilot, key, flights, recordings.columns)


def explore(key: PRNGKeyArray, flights: range) -> Dataset:
    return _fly(key, task.DroneEnv(), policies.Explorer(), flights)
