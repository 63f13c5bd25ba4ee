"""The adapters to and from Gymnasium and Brax."""

from importlib import resources

import gymnasium
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from envs.outside.from_brax import BraxEnv
from envs.outside.from_gymnasium import GymnasiumEnv
from envs.outside.spaces import UnsupportedError
from envs.protocol import split_key
from experiments.harness import runner
from experiments.systems.generic.agents import Random

KEY = split_key("val", 0)
VECTOR = spaces.Box(-1, 1, (2,))


def played(env, episodes, slots):
    agent = Random(np.array(env.spaces.action_low), np.array(env.spaces.action_high))
    return runner.record(env, agent, KEY, episodes, slots)


def test_transitions_follow_the_pendulums_own_equations():
    for row, ticks in played(GymnasiumEnv.make("Pendulum-v1", most_slots=2), range(3), slots=2):
        (_, sin, speed), torque = ticks.before.T, ticks.decision.action[:, 0]
        expected = np.clip(speed + 0.05 * (15 * sin + 3 * torque), -8, 8)
        np.testing.assert_allclose(ticks.after[:, 2], expected, atol=1e-5)
        assert np.isnan(row["success"]) and (row["outcome"], row["steps"]) == ("truncated", 200)
        assert not ticks.status.terminated.any() and np.ptp(torque) > 3.8


@pytest.mark.parametrize(
    ("kind", "name"), [(GymnasiumEnv, "InvertedPendulum-v5"), (BraxEnv, "inverted_pendulum")]
)
def test_falling_terminates_and_running_out_of_time_truncates(kind, name):
    episodes = played(kind.make(name, time_limit=7), range(24), slots=4)
    assert {row["outcome"] for row, _ in episodes} == {"terminated", "truncated"}
    assert len({ticks.before[0].tobytes() for _, ticks in episodes}) == 24
    for row, ticks in episodes:
        np.testing.assert_array_equal(ticks.status.terminated, np.abs(ticks.after[:, 1]) > 0.2)
        np.testing.assert_array_equal(ticks.before[1:], ticks.after[:-1])
        assert (row["outcome"] == "truncated") == (not ticks.status.terminated[-1])
        assert row["steps"] <= 7 and np.abs(ticks.before[0]).max() < 0.02


@pytest.mark.parametrize(
    ("seen", "actions", "named"),
    [
        (VECTOR, spaces.Discrete(2), "actions are Discrete"),
        (VECTOR, spaces.Box(-np.inf, 1, (1,)), "unbounded Box"),
        (spaces.Box(0, 9, (4, 4), np.uint8), VECTOR, r"Box of shape \(4, 4\), uint8, and images"),
        (spaces.Dict(a=VECTOR, b=spaces.Discrete(2)), VECTOR, "part 'b' is Discrete"),
    ],
)
def test_an_unsupported_space_is_refused_by_name(seen, actions, named):
    odd = type("Odd", (gymnasium.Env,), {"observation_space": seen, "action_space": actions})
    gymnasium.register(name := f"Odd{len(gymnasium.registry)}-v0", odd)
    with pytest.raises(UnsupportedError, match=named):
        GymnasiumEnv.make(name)


def test_only_reacher_has_a_short_time_limit_and_a_brax_class_needs_no_back_end():
    from brax import envs

    class Drift(envs.Env):
        observation_size, action_size, backend = 2, 1, "none"

        def reset(self, rng):
            zero = jnp.zeros(())
            return envs.State(
                None, {"x": zero[None], "v": zero[None]}, zero, zero, {"success": zero}
            )

        def step(self, state, action):
            seen = {"x": state.obs["x"] + action, "v": action}
            return state.replace(obs=seen, metrics={"success": jnp.float32(seen["x"][0] > 0)})

    envs.register_environment("drift", Drift)
    assert [BraxEnv.make(name).time_limit for name in ("reacher", "drift")] == [50, 1000]
    for row, ticks in played(BraxEnv.make("drift", time_limit=5), range(4), slots=2):
        np.testing.assert_allclose(ticks.after[:, 1], ticks.decision.action.cumsum(), atol=1e-6)
        assert row["success"] == (ticks.after[-1, 1] > 0)


@pytest.mark.slow
def test_braxs_swimmer_swims_as_mujoco_does():
    env = BraxEnv.make("swimmer", time_limit=10)
    ((_, ticks),) = played(env, [0], slots=1)
    model = mujoco.MjModel.from_xml_path(str(resources.files("brax") / "envs/assets/swimmer.xml"))
    data = mujoco.MjData(model)
    data.qpos[2:], data.qvel[:] = ticks.before[0, :3], ticks.before[0, 3:]
    for action in ticks.decision.action:
        data.ctrl = action
        mujoco.mj_step(model, data, 4)
    np.testing.assert_allclose(ticks.after[-1], [*data.qpos[2:], *data.qvel], atol=0.02)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["CascadeDrone-v0", "CascadePush-v0"])
def test_our_robots_pass_gymnasiums_check(name):
    check_env(gymnasium.make(f"experiments.gym_envs:{name}").unwrapped)


def test_the_drone_flies_as_gymnasiums_action_says():
    env = gymnasium.make("experiments.gym_envs:CascadeDrone-v0")
    env.reset(seed=0)
    speeds = [env.step([0.6, 0, -1])[0]["state"][:2] for _ in range(12)]
    np.testing.assert_allclose(np.mean(speeds[4:], axis=0), [0.3, 0], atol=0.05)
    *_, ended, _, info = jax.device_get([env.step([0, 0, 1]) for _ in range(8)][-1])
    assert ended and info["outcome"] == "stop_elsewhere" and not info["is_success"]
