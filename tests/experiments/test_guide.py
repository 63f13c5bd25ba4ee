"""The guide policy, which is trained inside the model."""

import types

import gymnasium
import jax
import numpy as np
import pytest
import scipy

from experiments import systems
from experiments.harness import config, pipeline
from experiments.harness.run_folder import Run
from wm.guide import guide_loss
from wm.vector import mlp, sequences
from wm.vector.scales import Scales, Sizes
from wm.vector_dynamics import VectorDynamics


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


def test_a_model_that_does_its_own_scaling_is_given_states_in_the_robots_units():
    state = 100 + np.random.default_rng(0).normal(size=(50, 1))
    rows = {"state": state, "action": state, "next_state": state[::-1], "episode": np.arange(50)}
    data = jax.device_put(sequences.table(Sizes(1, 1), rows))
    model = VectorDynamics(mlp.recipe(mlp.Network(), 1.0), 1, None, Scales.blank(Sizes(1, 1)))
    variables = model.fresh(key := jax.random.key(0)) | {"scales": data["scales"], "guide": {}}

    def reporting_the_state(variables):
        return types.SimpleNamespace(
            model=model.with_variables(variables), cost=lambda belief, *_: belief
        )

    assert guide_loss(reporting_the_state, variables, data, 1, key, key) == pytest.approx(
        100, abs=2
    )
