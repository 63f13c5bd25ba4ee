"""A Brax environment, learned online. Its physics and the planner are one compiled program."""

from ml_collections import ConfigDict

from configs import gym


def get_config() -> ConfigDict:
    config = gym.get_config()
    config.data.update(library="brax", env_id="reacher", time_limit=50)
    return config
