"""Pendulum-v1 with its speed hidden, which a model without memory cannot predict."""

import gymnasium


def make() -> gymnasium.Env:
    pendulum = gymnasium.make("Pendulum-v1")
    angle = gymnasium.spaces.Box(-1, 1, (2,))  # Its cosine and sine.
    return gymnasium.wrappers.TransformObservation(pendulum, lambda seen: seen[:2], angle)


gymnasium.register("HiddenSpeed-v0", make, max_episode_steps=200)
