"""What every environment and agent promises, and what the runner builds on that."""

import itertools

import chex
import jax
import numpy as np
import pytest

from envs.protocol import split_key
from experiments import systems
from experiments.harness import config, runner

KEY = split_key("val", 0)
PLAYED = [name for name in systems.NAMES if name != "generic.logs"]
EVERY_ENVIRONMENT = pytest.mark.parametrize("project", ["drone", "push", "generic"], indirect=True)
AGENTS = [
    (name, agent) for name in PLAYED for agent in systems.schema(name).fields["eval.agents"].options
]


def environment(project):
    return systems.load(project.system).environment(config.nest(project.settings()))


def compiled(env, method):
    return jax.jit(method) if env.compiled else method


def started(env, episodes):
    return compiled(env, env.reset)(
        env.init(len(episodes)), np.ones(len(episodes), bool), np.array(episodes), KEY
    )


def slot(tree, index):
    return jax.tree.map(lambda leaf: np.array(leaf[index]), tree)


@EVERY_ENVIRONMENT
def test_reset_restarts_the_chosen_slots_and_no_others(project):
    env = environment(project)
    truth = compiled(env, env.truth)
    wanted = slot(truth(started(env, [0, 6])), slice(None))
    state = started(env, [0, 2])
    assert not jax.tree.all(jax.tree.map(np.array_equal, slot(truth(state), 1), slot(wanted, 1)))
    state = compiled(env, env.reset)(state, np.array([False, True]), np.array([4, 6]), KEY)
    chex.assert_trees_all_equal(slot(truth(state), slice(None)), wanted)


@EVERY_ENVIRONMENT
def test_scenes_and_random_draws_are_the_same_at_batch_sizes_1_and_64(project):
    system, cfg, params = project.load()
    env, agent = system.environment(cfg), system.agent("random", cfg, params)
    many = runner.record(env, agent, KEY, range(70), slots=64)
    for row, ticks in runner.record(env, agent, KEY, [0, 37, 69], slots=1):
        other_row, other = many[row["episode"]]
        assert (row["outcome"], row["steps"]) == (other_row["outcome"], other_row["steps"])
        chex.assert_trees_all_close(slot(ticks.before, 0), slot(other.before, 0), atol=1e-6)
        chex.assert_trees_all_close(ticks.decision.action, other.decision.action, atol=1e-6)
        chex.assert_trees_all_close(ticks.after, other.after, atol=2e-3)  # Hence the same noise.


@pytest.mark.parametrize(("project", "name"), AGENTS, indirect=["project"])
def test_every_agent_plays_whole_repeatable_episodes(project, name):
    system, cfg, params = project.load()
    env, agent = system.environment(cfg), system.agent(name, cfg, params)
    played = runner.record(env, agent, KEY, range(5), slots=4)
    assert agent.privileged == (name in ("expert", "oracle"))
    assert [row["episode"] for row, _ in played] == list(range(5))
    for row, ticks in played:
        assert np.isfinite(ticks.decision.action).all()
        over = ticks.status.terminated.astype(int) + ticks.status.truncated
        assert over[-1] == 1 and not over[:-1].any()
        assert row["return"] == pytest.approx(ticks.status.reward.sum())
    assert runner.record(env, agent, KEY, [4], slots=4)[0][0] == played[4][0]


@pytest.mark.parametrize("project", PLAYED, indirect=True)
def test_jit_cannot_take_one_agent_for_another(project):
    system, cfg, params = project.load()
    names = [name for system_name, name in AGENTS if system_name == project.system]
    structures = [jax.tree.structure(system.agent(name, cfg, params)) for name in names]
    assert all(a != b for a, b in itertools.combinations(structures, 2))


def test_the_runner_draws_episodes_only_as_slots_come_free(project):
    system, cfg, params = project.load()
    numbers = iter(range(10**9))
    next(
        runner.play(
            system.environment(cfg), system.agent("random", cfg, params), KEY, numbers, slots=4
        )
    )
    assert next(numbers) == 4
