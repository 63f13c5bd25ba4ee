"""The guide policy, which is trained inside the model."""

import gymnasium
import numpy as np
import pytest
import scipy

from experiments import systems
from experiments.harness import config, pipeline
from experiments.harness.run_folder import Run


class Topple(gymnasium.Env):
    """x′ = 1.2 x + u / 2, at a cost of x² + u²."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-0.6, 0.6, 1)
        return self.x, {}

    def step(self, action):
        reward, self.x = -(self.x**2 + action**2), 1.2 * self.x + action / 2
        return self.x, reward, False, False, {}


def test_it_learns_the_optimal_feedback_of_an_unstable_linear_system(tmp_path):
    gymnasium.register("Topple-v0", Topple, max_episode_steps=3)
    overrides = {"data.env_id": "Topple-v0", "data.steps": 900, "data.rounds": 1}
    overrides |= {"model.members": 2, "model.width": 32, "train.steps": 2000}
    overrides |= {"train.guide_horizon": 8, "train.checkpoint_every": 2000}
    run = Run(tmp_path, config.load("gym", overrides, systems.schema).settings)
    run.record("cpu")
    system = systems.load("generic")
    planner = system.agent("planner", run.config, pipeline.fit(system, run))
    riccati = scipy.linalg.solve_discrete_are(1.2, 0.5, 1, 1).item()
    gain = 1.2 * 0.5 * riccati / (1 + 0.25 * riccati)
    low, high = planner.controller.action(np.array([[-0.4], [0.4]]), np.zeros((2, 1)))[:, 0]
    assert (low - high) / 0.8 == pytest.approx(gain, rel=0.2)
