"""A Brax environment, learned online. Its physics is compiled, like the planner."""

from ml_collections import ConfigDict

from configs import gym


def get_config() -> ConfigDict:
    config = gym.get_config()
    config.data.update(library="brax", env_id="reacher")
    return config
