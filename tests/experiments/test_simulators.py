"""MJCF files as environments, and the oracle that plans through a true simulator."""

import re

import jax
import mujoco
import numpy as np
import pytest

from envs.outside.from_mjcf import Simulator
from envs.protocol import split_key
from experiments import systems
from experiments.harness import config, drivers, runner
from experiments.systems.generic import online, tasks
from wm import contract

KEY = split_key("val", 0)
XML = """<mujoco><option timestep="0.005"/><worldbody>
<body><joint name="slide" type="slide" axis="1 0 0" damping="2"/><geom size="0.05" mass="1"/>
<site name="tip" pos="0 0 0.3"/></body>
<body pos="1 1 0.06"><freejoint/><geom type="cylinder" size="0.05 0.05"/></body>
<geom type="box" size="0.5 0.5 0.01" pos="1 1 -0.01"/></worldbody>
<actuator><motor name="push" joint="slide" gear="10" ctrlrange="-1 1"/></actuator>
<sensor><framepos objtype="site" objname="tip"/></sensor></mujoco>"""
REWARDS = """
def near(state, action, after):
    return -((after[-3] - 0.5) ** 2)
def fenced(state, action, after):
    return 1.0, abs(after[0]) > 0.3
def vector(state, action, after):
    return after
def past_the_end(state, action, after):
    return after[40]
"""


@pytest.fixture(autouse=True)
def robot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "robot.xml").write_text(XML)
    (tmp_path / "task.py").write_text(REWARDS)
    return tmp_path / "robot.xml"


def configured(reward, **more):
    fields = {"data.env_id": "robot.xml", "data.reward": f"task.py:{reward}", "data.time_limit": 40}
    small = {"planner.horizon": 10, "planner.samples": 24, "planner.rounds": 2}
    return config.nest(config.load("gym", fields | small | more, systems.schema).settings)


def test_a_step_is_mujocos_own_with_the_sensors_read_at_its_end(robot):
    simulator = Simulator(str(robot))
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(robot)))
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART
    state = np.concatenate([data.qpos, data.qvel, data.sensordata])
    for data.ctrl[:] in np.random.default_rng(0).uniform(-1, 1, 10):
        state = simulator.advance(state, data.ctrl)
        mujoco.mj_step(model, data, 4)
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(state, np.r_[data.qpos, data.qvel, data.sensordata], atol=1e-6)
    wild = simulator.advance(np.stack([state, state + 1e12]), np.zeros((2, 1)))
    assert np.isfinite(wild[0]).all() and np.isnan(wild[1]).all()
    assert {path.name for path in robot.parent.iterdir()} == {"robot.xml", "task.py"}


def test_the_oracle_solves_the_task_with_no_training():
    cfg = configured("near", **{"data.env_options": "frame_skip=10, reset_noise=0.01"})
    env, oracle = tasks.environment(cfg), online.agent("oracle", cfg, {})
    ((_, ticks),) = runner.record(env, oracle, KEY, [0], 1)
    assert oracle.privileged and abs(ticks.before[0, 0]) < 0.01
    assert ticks.after[-1, 0] == pytest.approx(0.5, abs=0.05)
    start = np.float32(ticks.before[0])
    contract.check_dynamics(oracle.controller.model, start, start, 1)


def test_a_reward_may_end_the_episode_and_the_oracle_foresees_it():
    cfg = configured("fenced", **{"data.env_options": "frame_skip=30"})
    chance, oracle = (
        runner.record(tasks.environment(cfg), online.agent(name, cfg, {}), KEY, [0], 1)[0][0]
        for name in ("random", "oracle")
    )
    assert (chance["outcome"], oracle["outcome"], oracle["return"]) == (
        "terminated",
        "truncated",
        40,
    )


@pytest.mark.parametrize(
    ("old", "new", "flag", "cause"),
    [
        (' ctrlrange="-1 1"', "", "seed=0", "actuator 'push' has no ctrlrange"),
        ("</mujoco>", "", "seed=0", "XML"),
        ("", "", "data.reward=", "data.reward=file.py:name"),
        ("", "", "data.reward=task.py:vector", "must return one number"),
        ("", "", "data.reward=task.py:past_the_end", "line 9: IndexError.*size 18"),
        ("", "", "data.env_options=frameskip=2", "frameskip"),
        ("", "", "data.env_id=robt.xml", "must be a file"),
        ("", "", "data.env_id=Pendulum-v1", "have their own reward"),
    ],
)
def test_a_fault_is_named(scripts, robot, old, new, flag, cause):
    robot.write_text(XML.replace(old, new))
    fields = (f"--config.{x}" for x in ("data.env_id=robot.xml", "data.reward=task.py:near", flag))
    message = scripts.call("train_wm", "--config=gym", *fields, "--workdir=run", status=2).stderr
    assert re.search(cause, message) and not (robot.parent / "run").exists()


def test_an_edit_to_an_included_file_is_noticed(robot):
    robot.write_text('<mujoco><include file="part.xml"/></mujoco>')
    seen = []
    for mass in (1, 1, 2):
        robot.with_name("part.xml").write_text(XML.replace('mass="1"', f'mass="{mass}"'))
        seen.append(systems.schema("generic").inputs(config.flatten(configured("near").to_dict())))
    assert seen[0] == seen[1] != seen[2]


def test_gymnasium_has_no_oracle_but_a_workdir_may_bring_one(scripts):
    assert config.load("gym", {"eval.agents": "oracle"}, systems.schema)
    refused = scripts.call("train_wm", "--config=gym", "--config.eval.agents=oracle", status=2)
    assert "an MJCF file, or Brax" in refused.stderr


@pytest.mark.slow
def test_braxs_oracle_imagines_what_then_happens():
    small = {"planner.horizon": 3, "planner.samples": 8, "planner.rounds": 1, "data.time_limit": 3}
    cfg = config.nest(config.load("brax", small, systems.schema).settings)
    env, oracle = tasks.environment(cfg), online.agent("oracle", cfg, {})
    ((_, ticks),) = runner.record(env, oracle, KEY, [0], 1)

    @jax.jit
    def imagine(plans):
        first = drivers.first_look(env, drivers.world_and_agent_keys(KEY)[0], True)
        state, hidden = jax.tree.map(lambda leaf: leaf[0], first)
        return oracle.controller.model.rollout(hidden, state, plans, KEY)

    imagined = imagine(ticks.decision.action[None])
    np.testing.assert_allclose(imagined.next_state[:, 0], ticks.after, atol=1e-4)
    np.testing.assert_allclose(imagined.reward[:, 0], ticks.status.reward, atol=1e-4)
