"""What every environment and agent promises, and what the runner builds on that.

Most agents have the barely trained parameters of the released runs.
"""

import functools
import itertools

import chex
import jax
import numpy as np
import pytest

from envs.protocol import split_key
from experiments import api, systems
from experiments.harness import config, runner
from wm import contract

KEY = split_key("val", 0)
SLOTS = 2
GROUPS = {
    "drone": "drone",
    "drone_cloning": "drone",
    "drone_wind": "wind",
    "drone_relations": "relations",
    "push": "push",
    "gym": "gym",
    "brax": "brax",
}


def case(name, *more):
    return pytest.param(name, *more, marks=pytest.mark.xdist_group(GROUPS[name]))


def agents_of(name):
    """Gymnasium has no oracle. test_simulators.py has those of Brax and of MJCF files."""
    agents = config.load(name, {}, systems.schema).schema.agents
    return [agent for agent in agents if (name, agent) != ("gym", "oracle")]


ENVIRONMENTS = pytest.mark.parametrize(
    "name", [case(name) for name in GROUPS if "cloning" not in name]
)
AGENTS = [case(name, agent) for name in GROUPS if name != "brax" for agent in agents_of(name)]


@pytest.fixture(scope="module")
def opened(released, on_host):
    """Gives a config's run and its environment."""

    @functools.cache
    def environment(name):
        more = {"eval.instances": 2 * SLOTS} if name == "gym" else {}
        run = api.load(released(name), more)
        env = run.system.environment(run.config)
        return on_host(env) if env.compiled else env

    return lambda name: (api.load(released(name)), environment(name.removesuffix("_cloning")))


def started(env, episodes):
    return env.reset(env.init(SLOTS), np.ones(SLOTS, bool), np.array(episodes, np.int32), KEY)


def slot(tree, index):
    return jax.tree.map(lambda leaf: np.array(leaf[index]), tree)


def kinds(agent):
    return type(agent), type(getattr(getattr(agent, "controller", None), "model", None))


def test_every_system_with_an_environment_is_covered():
    covered = {config.load(name, {}, systems.schema).settings["system"] for name in GROUPS}
    assert covered == set(systems.NAMES) - {"generic.logs", "point_mass"}


@ENVIRONMENTS
def test_reset_restarts_the_chosen_slots_and_no_others(opened, name):
    _, env = opened(name)
    wanted = slot(env.truth(started(env, [0, 6])), slice(None))
    state = started(env, [0, 2])
    assert not jax.tree.all(
        jax.tree.map(np.array_equal, slot(env.truth(state), 1), slot(wanted, 1))
    )
    state = env.reset(state, np.array([False, True]), np.array([4, 6], np.int32), KEY)
    chex.assert_trees_all_equal(slot(env.truth(state), slice(None)), wanted)


@ENVIRONMENTS
def test_an_episode_is_the_same_in_any_slot_and_beside_any_other(opened, name):
    run, env = opened(name)
    agent = run.system.agent("expert" if name == "drone_relations" else "random", run.config, {})
    many = runner.record(env, agent, KEY, range(6), slots=2 * SLOTS)
    for row, ticks in runner.record(env, agent, KEY, [5, 2, 0], slots=2 * SLOTS):
        other_row, other = many[row["episode"]]
        assert (row["outcome"], row["steps"]) == (other_row["outcome"], other_row["steps"])
        chex.assert_trees_all_close(ticks.decision.action, other.decision.action, atol=1e-6)
        chex.assert_trees_all_close(ticks.after, other.after, atol=1e-6)


@pytest.mark.parametrize(("name", "agent_name"), AGENTS)
def test_every_agent_plays_whole_repeatable_episodes(opened, push, name, agent_name):
    (run, env), slots = opened(name), 2 * SLOTS
    if name == "push":  # Its planners are slow to compile, and test_push.py plays these too.
        run, slots = api.load(push.trained), 1
        env = run.system.environment(run.config, "clearing")
    agent = run.system.agent(agent_name, run.config, run.params)
    played = runner.record(env, agent, KEY, range(3), slots)
    assert agent.privileged == (agent_name in ("expert", "oracle"))
    assert [row["episode"] for row, _ in played] == list(range(3))
    for row, ticks in played:
        assert np.isfinite(ticks.decision.action).all()
        over = ticks.status.terminated.astype(int) + ticks.status.truncated
        assert over[-1] == 1 and not over[:-1].any()
        assert row["return"] == pytest.approx(ticks.status.reward.sum())
    np.testing.assert_equal(runner.record(env, agent, KEY, [2], slots)[0][0], played[2][0])


@pytest.mark.parametrize("name", [case(name) for name in GROUPS])
def test_jit_cannot_take_one_agent_for_another(released, name):
    run = api.load(released(name))
    agents = (run.system.agent(each, run.config, run.params) for each in agents_of(name))
    for a, b in itertools.combinations(agents, 2):
        assert kinds(a) == kinds(b) or jax.tree.structure(a) != jax.tree.structure(b)


@pytest.mark.parametrize(
    ("name", "agent"),
    [case("drone", "latent"), case("drone", "integrator"), case("gym", "planner")]
    + [case("drone_wind", agent) for agent in ("latent", "observer")],
)
def test_every_model_keeps_the_contract(released, name, agent):
    run = api.load(released(name))
    model = run.system.agent(agent, run.config, run.params).controller.model
    if name == "gym":
        contract.check_dynamics(model, np.float32([1, 0, 0.5]), np.float32([1, 0, 0.5]), 1)
    else:
        latent = np.float32(np.sin(np.arange(run.config.model.latent_size))), 1
        seen = latent if (name, agent) == ("drone", "latent") else np.float32([0.1, 0, 0, 0])
        contract.check_dynamics(model, seen, np.zeros(2, np.float32), 2)


def assert_batch_size_does_not_matter(env, agent):
    many = runner.record(env, agent, KEY, range(70), slots=64)
    for row, ticks in runner.record(env, agent, KEY, [0, 37, 69], slots=1):
        other_row, other = many[row["episode"]]
        assert (row["outcome"], row["steps"]) == (other_row["outcome"], other_row["steps"])
        chex.assert_trees_all_close(slot(ticks.before, 0), slot(other.before, 0), atol=1e-6)
        chex.assert_trees_all_close(ticks.decision.action, other.decision.action, atol=1e-6)
        chex.assert_trees_all_close(ticks.after, other.after, atol=2e-3)  # Hence the same noise.


@pytest.mark.parametrize(
    "name",
    ["toy", case("gym"), *(pytest.param(x, marks=pytest.mark.slow) for x in ("drone", "push"))],
)
def test_scenes_and_random_draws_are_the_same_at_batch_sizes_1_and_64(request, name):
    settings = request.getfixturevalue(name).settings(
        **{"eval.instances": 64} if name == "gym" else {}
    )
    system, cfg = systems.load(settings["system"]), config.nest(settings)
    assert_batch_size_does_not_matter(system.environment(cfg), system.agent("random", cfg, {}))


@pytest.mark.parametrize("compiled", [True, False])
def test_the_runner_draws_episodes_only_as_slots_come_free(toy, on_host, compiled):
    system, cfg, numbers = (
        systems.load("point_mass"),
        config.nest(toy.settings()),
        iter(range(10**9)),
    )
    env, agent = system.environment(cfg), system.agent("random", cfg, {})
    next(runner.play(env if compiled else on_host(env), agent, KEY, numbers, slots=4))
    assert next(numbers) == 4
