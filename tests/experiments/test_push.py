import collections
import dataclasses
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from envs.protocol import split_key
from envs.push import camera, objects, scenes, simulator, task
from experiments import systems
from experiments.harness import config, datasets, runner
from experiments.systems.push import agents, data, tasks
from experiments.systems.push.diagnostics import Diagnostics
from experiments.systems.push.models import Models
from planners import shooting

KEY = split_key("val", 0)

pytestmark = pytest.mark.xdist_group("push")


@pytest.fixture(scope="module")
def small(push):
    """The config and parameters of the shared run, beside five objects."""
    return push.load(**{"env.task": "crossing", "env.objects": 5})[1:]


@jax.jit
def act(agent, observation):
    return agent.act(agent.init(KEY), observation, KEY)


def cavin(small, reward):
    cfg, params = small
    return agents.make(
        "cavin", config.nest(config.flatten(cfg.to_dict()) | {"env.reward": reward}), params
    )


def observed(scene, layout):
    return task.Observation(clouds=jax.jit(camera.clouds)(scene, KEY), layout=np.int32(layout))


def test_small_models_learn_to_predict_and_to_push(small):
    cfg, params = small
    errors = Diagnostics(Models.of(cfg, params), KEY).dynamics_errors().groupby("pushes").median()
    assert errors["f"][1] < 0.25 * errors["nothing moves"][1]
    env = dataclasses.replace(tasks.environment(cfg, "clearing"), objects=(2,))
    for name in ("cavin", "cvae_mpc", "sectar", "guided_mpc", "random"):
        played = runner.play(env, agents.make(name, cfg, params), KEY, range(8), slots=1)
        successes = sum(episode.row["success"] for episode in played)
        assert successes < 3 if name == "random" else successes >= 7, name


@pytest.mark.parametrize("dense", [False, True])
def test_sparse_plans_do_not_depend_on_the_distance_to_the_goal(small, dense):
    """Moves the goal, and deepens every unsolved spot, leaving what counts as solved alone."""
    agent = cavin(small, "dense" if dense else "sparse")
    rules = agent.rules.replace(
        goal_xy=agent.rules.goal_xy + 1,
        done=np.where(agent.rules.done < 0, 3, 1) * agent.rules.done,
    )
    for name in ("clearing", "crossing"):
        scene, layout, _ = tasks.environment(small[0], name).draw(KEY, 0)
        plans = [act(each, observed(scene, layout)) for each in (agent, agent.replace(rules=rules))]
        assert jax.tree.all(jax.tree.map(np.array_equal, *plans)) != dense


def test_under_the_sparse_reward_a_step_towards_the_goal_scores_as_one_away(small):
    agent = cavin(small, "sparse")
    referee = agent.referee(observed(scenes.upright([0], [1.0], [0.6, 0, 0]), layout=3))
    before = shooting.repeat(referee.now[0], 3)
    after = before.replace(centre=before.centre.at[:, 0].add(jnp.array([-0.1j, 0.1j, -0.295j])))
    assert referee.judge(before, [after]).reward.tolist() == [-3, -3, 97]
    np.testing.assert_allclose(
        referee.replace(progress_weight=1.0).judge(before, [after]).reward[:2],
        [-2.9, -3.1],
        atol=1e-3,
    )


@pytest.mark.parametrize("hidden", [[1], [0, 1, 2, 3, 4]])
def test_a_fully_hidden_object_yields_no_nan(small, hidden):
    scene, layout, _ = tasks.environment(small[0]).draw(KEY, 0)
    scene.pose[hidden, :2] = 5.0  # Out of the camera's sight.
    observation = observed(scene, layout)
    assert not observation.clouds.seen[np.array(hidden)].any()
    _, decision = act(cavin(small, "dense"), observation)
    chex.assert_tree_all_finite(decision)
    assert decision.planner_failed == (len(hidden) == 5)


def test_with_no_finite_plan_the_arm_moves_nothing_and_the_row_counts_it(small):
    cfg, params = small
    broken = params | {"dynamics": jax.tree.map(lambda leaf: leaf * np.nan, params["dynamics"])}
    for name in ("cavin", "guided_mpc"):
        ((row, ticks),) = runner.record(
            tasks.environment(cfg), agents.make(name, cfg, broken), KEY, [0], slots=1
        )
        assert (row["outcome"], row["planner_failures"]) == ("timeout", 20)
        assert not ticks.after.pushed.any()


def test_the_world_reaches_the_agent_only_through_the_camera(small, monkeypatch):
    """The objects are moved under a frozen picture, so a leak through `observe` would show too."""
    env, agent = tasks.environment(small[0]), agents.make("cavin", *small)
    state = env.reset(env.init(1), np.ones(1, bool), np.zeros(1, int), KEY)

    def action():
        return act(agent, jax.tree.map(lambda leaf: leaf[0], env.observe(state)))[1].action

    honest, picture = action(), env.observe(state).clouds
    other, *_ = env.draw(KEY, 1)
    state.simulator.load({0: other})
    assert not np.array_equal(action(), honest)
    monkeypatch.setattr(task, "_photograph", lambda *arguments: picture)
    np.testing.assert_array_equal(action(), honest)


def test_diverged_episodes_and_held_out_kinds_never_enter_the_data(monkeypatch, tmp_path):
    push = simulator.Simulator.push

    def blow_up_slot_1(self, slots, pushes):
        self._batch.qvel[1, 7] = 1e30
        return push(self, slots, pushes)

    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file.
    monkeypatch.setattr(simulator.Simulator, "push", blow_up_slot_1)
    rows = data.play(KEY, range(6))
    assert set(rows["episode"]) == {0, 2, 3, 4, 5}
    assert set(rows["kind"].ravel()) <= {0, *objects.others("seen")}


def test_each_jitted_function_compiles_once_for_all_tasks_and_rewards(push, small):
    compiled = collections.Counter(re.findall(r"Compiling jit\((\w+)\)", push.log.read_text()))
    expected = {"_train_step": 5, "_refill_and_decide": 2}  # The stages; the explorer and `cavin`.
    expected |= dict.fromkeys(["_photograph", "picture", "_roll_out", "_imagine"], 1)
    assert {name: compiled[name] for name in expected} == expected
    rows = pd.read_csv(push.trained / "eval/val/episodes.csv")
    assert rows.groupby(["task", "reward", "objects"]).size().tolist() == [4, 4, 4, 4]


def test_the_published_cascade_has_a_loss_and_plans(released):
    """With initialised parameters. The quick table trains it."""
    cfg = config.nest(config.load("push_paper", {"planner.samples": 32}, systems.schema).settings)
    stages, rows = systems.load("push").stages(cfg)[:3], datasets.read(released("push") / "data")
    shapes = {stage.name: jax.eval_shape(stage.init, KEY) for stage in stages}
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.05, leaf.shape).astype(leaf.dtype), shapes)
    loss, _ = jax.eval_shape(
        stages[2].loss, params["cascade"], stages[2].prepare(rows, params), KEY
    )
    assert loss.shape == ()
    scene, layout, _ = tasks.environment(cfg).draw(KEY, 0)
    plan, decision = act(agents.make("cavin", cfg, params), observed(scene, layout))
    assert plan.codes.style.shape == (10, 16) and not plan.codes.anchor.any()
    chex.assert_tree_all_finite(decision)


def test_a_users_layout_is_played_or_refused(push, tmp_path):
    own = (
        "--config.env.layouts.crossing=Region 2:234, 3:4; GOAL 3:4; target 2:2; others 1:2345 4:234"
    )
    drawn = {"env.task": "crossing", "env.layouts.crossing": own.partition("=")[2]}
    _, cfg, params = push.load(**drawn)
    played = runner.record(tasks.environment(cfg), agents.make("random", cfg, params), KEY, [0], 1)
    start = played[0][1].before.scene.xy[0, 0]
    np.testing.assert_allclose(start, [0.295 + 2 * 0.15, -0.485 + 2 * 0.15], atol=0.075)
    for flag, reason in (
        (own.replace("4:234", "5:2"), "off the table"),
        (own.replace("1:2345 4:234", "1:2"), "no room"),
    ):
        assert (
            reason
            in push.call(
                "train_wm", tmp_path / "run", flag, "--config.env.objects=5", status=2
            ).stderr
        )
    assert not (tmp_path / "run/config.json").exists()
