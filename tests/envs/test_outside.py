"""The adapters to and from Gymnasium and Brax."""

import gymnasium
import jax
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
    for row, ticks in played(GymnasiumEnv.make("Pendulum-v1"), range(3), slots=2):
        (_, sin, speed), torque = ticks.before.T, ticks.decision.action[:, 0]
        expected = np.clip(speed + 0.05 * (15 * sin + 3 * torque), -8, 8)
        np.testing.assert_allclose(ticks.after[:, 2], expected, atol=1e-5)
        assert (row["outcome"], row["steps"], row["success"]) == ("truncated", 200, None)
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
        (spaces.Box(0, 1, (4, 4)), VECTOR, r"observations are Box of shape \(4, 4\)"),
        (spaces.Dict(a=VECTOR), VECTOR, "observations are Dict"),
    ],
)
def test_an_unsupported_space_is_refused_by_name(seen, actions, named):
    odd = type("Odd", (gymnasium.Env,), {"observation_space": seen, "action_space": actions})
    gymnasium.register(name := f"Odd{len(gymnasium.registry)}-v0", odd)
    with pytest.raises(UnsupportedError, match=named):
        GymnasiumEnv.make(name)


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
