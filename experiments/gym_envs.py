"""Registers the drone and the arm with Gymnasium, which imports this module by name:

gymnasium.make("experiments.gym_envs:CascadeDrone-v0")
gymnasium.make("experiments.gym_envs:CascadePush-v0", task="crossing", reward="sparse")
"""

from typing import Any

import gymnasium

from envs.outside import robots
from experiments import systems
from experiments.harness import config, device
from experiments.systems.push import tasks


def _drone() -> gymnasium.Env:
    device.configure()
    return robots.drone()


def _arm(**options: Any) -> gymnasium.Env:
    """`options` are fields of the config's `env` group, such as `task` and `objects`."""
    overrides = {f"env.{name}": value for name, value in options.items()}
    settings = config.load("push", overrides, systems.schema).settings
    device.configure()
    return robots.pushing_arm(tasks.environment(config.nest(settings)))


gymnasium.register("CascadeDrone-v0", _drone)
gymnasium.register("CascadePush-v0", _arm)
