"""Environments as users write them, faults included."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Rail(gymnasium.Env):
    """A mass to be brought to zero."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,), float), Box(-1, 1, (1,))

    def __init__(self, origin=0.0, scale=1.0, fails_at=None, reports=None):
        self.origin, self.scale, self.fails_at, self.reports = origin, scale, fails_at, reports

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.speed, self.count = self.np_random.uniform(-1, 1), 0.0, 0
        self.doomed = self.np_random.random() < 0.5
        return self.seen(), {}

    def step(self, action):
        self.speed = 0.8 * self.speed + 0.3 * float(action[0])
        self.x, self.count = self.x + 0.2 * self.speed, self.count + 1
        if self.doomed and self.count == self.fails_at:
            self.speed = np.nan
        info = {self.reports: True} if self.reports and self.x > 0 else {}
        return self.seen(), -self.scale * self.x**2, False, False, info

    def seen(self):
        return np.array([self.origin + self.x, self.speed])


class OnePort(Rail):
    events: ClassVar[list[str]] = []

    def __init__(self):
        assert self.events[-1:] != ["open"], "the port is in use"
        self.events.append("open")
        super().__init__()

    def close(self):
        self.events.append("close")


class Unseeded(Rail):
    def reset(self, *, seed=None, options=None):
        return super().reset()


class InParts(Rail):
    observation_space = Dict(a=Box(-9, 9, (1, 1)), b=Dict(speed=Box(-9, 9, ())))

    def seen(self):
        return {"b": {"speed": self.speed}, "a": [[self.x]]}


class Blind(Rail):
    observation_space = Box(-np.inf, np.inf, (1,), float)

    def seen(self):
        return np.array([self.x])


class Heavy(Rail):
    def __init__(self, mass):
        super().__init__(scale=mass)


class FourValues(Rail):
    def step(self, action):
        return *super().step(action)[:3], {}


class BareReset(Rail):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class TooShort(Rail):
    def seen(self):
        return np.array([self.x])


class VectorReward(Rail):
    def step(self, action):
        return self.seen(), np.zeros(2), False, False, {}


class Raises(Rail):
    def step(self, action):
        return 1 / 0


class Boundless(Rail):
    action_space = Box(-1e30, 1e30, (1,))


for kind in (Rail, *Rail.__subclasses__()):
    if f"{kind.__name__}-v0" not in gymnasium.registry:
        gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=30)
