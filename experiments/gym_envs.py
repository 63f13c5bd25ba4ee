"""Registers the drone and the arm with Gymnasium, which imports this module by name:

gymnasium.make("experiments.gym_envs:CascadeDrone-v0")
gymnasium.make("experiments.gym_envs:CascadePush-v0", task="crossing", reward="sparse")
"""

import gymnasium

gymnasium.register("CascadeDrone-v0", "experiments.systems.drone.gym_env:make")
gymnasium.register("CascadePush-v0", "experiments.systems.push.gym_env:make")
