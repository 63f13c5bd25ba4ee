"""The Python API, on each robot."""

import jax
import numpy as np
import pytest

from experiments import api
from experiments.harness import drivers

COSTS = {
    "drone": lambda settings, offsets, commands, last, scale: scale * commands[:, 0, 0],
    "push": lambda before, after, present, reward, scale: scale * reward,
    "gym": lambda state, action, after, scale: scale * action[0],
}


def robots(*names):
    cases = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("name", cases)


def opened(request, name):
    run = api.load(request.getfixturevalue(name).trained)
    env = run.system.environment(run.config)
    look = jax.jit(drivers.first_look, static_argnums=2) if env.compiled else drivers.first_look
    return run, jax.tree.map(lambda leaf: np.array(leaf[0]), look(env, jax.random.key(0), False))


@robots(*COSTS)
def test_any_run_plans_by_a_users_cost(request, name):
    run, seen = opened(request, name)
    agent = run.agent(cost=COSTS[name])
    action = agent(seen, 1.0)
    assert np.isfinite(agent(seen, np.nan)).all() and agent.decision.planner_failed
    agent.reset()
    np.testing.assert_array_equal(agent(seen, 1.0), action)
    agent.reset()
    opposite = agent(seen, -1.0)
    assert not np.allclose(opposite, action) and (name == "push" or action[0] < 0 < opposite[0])

    with pytest.raises(api.UserError, match="not a batch"):
        agent(jax.tree.map(lambda leaf: np.stack([leaf, leaf]), seen), 1.0)
    with pytest.raises(api.UserError, match="observation"):
        agent(np.zeros(99), 1.0)
    with pytest.raises(api.UserError, match="training setting"):
        api.load(request.getfixturevalue(name).trained, {"seed": 1})


@robots("drone")
def test_the_drones_model_predicts_that_it_flies_as_commanded(request, name):
    run, seen = opened(request, name)

    latent = jax.jit(lambda: run.model.encode(seen.image[None], seen.state[None])[0])()
    goal = int(run.model.read(latent).in_view_logit.argmax())
    flown = jax.jit(lambda commands: run.model.displacement(latent, commands, goal))
    np.testing.assert_allclose(flown(np.tile([0.4, 0.0], (1, 5, 1)))[0, -1], [0.4, 0], atol=0.1)
    with pytest.raises(api.UserError, match="must be uint8"):
        run.agent()(seen.replace(image=seen.image / 255))


@robots("push")
def test_the_arms_model_perceives_the_objects_where_they_are(request, name):
    run, seen = opened(request, name)
    truth = drivers.first_look(run.system.environment(run.config), jax.random.key(0), True).scene
    poses, shapes = jax.jit(type(run.model).perceive)(run.model, seen.clouds)
    np.testing.assert_array_equal(shapes.present, truth.present[0])
    assert np.abs(poses.centre - truth.xy[0] @ [1, 1j])[truth.present[0]].max() < 0.02
