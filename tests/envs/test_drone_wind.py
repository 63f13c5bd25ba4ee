import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.drone import airframe, weather, wind_task
from envs.protocol import split_key
from experiments.harness import runner

KEY = split_key("val", 0)


@jax.jit
def fly(command, wind, payload, holding):
    """The state after each of 40 ticks in steady conditions, averaged over the drift."""
    outdoors = airframe.Outdoors(wind_m_s=wind, payload_share=payload, holding=holding)

    def one(key):
        def tick(flight, key):
            flight, _ = airframe.fly(flight, command, key, outdoors)
            return flight, (flight.position, flight.qvel[:3])

        start = airframe.hovering(jnp.array([0, 0, 1.0]), key)
        return jax.lax.scan(tick, start, jax.random.split(key, 40))[1]

    return [each.mean(0) for each in jax.vmap(one)(jax.random.split(KEY, 32))]


def test_wind_drags_the_drone_off_its_command_and_a_payload_makes_it_sag():
    command, wind = np.array([0.3, 0.0]), np.array([-1.0, 0.8])
    position, velocity = fly(command, wind, 0.2, False)
    # The forces balance: m k (command − v) + D command = D (v − wind).
    drift = 0.015 / (0.027 * 2 + 0.015) * wind
    np.testing.assert_allclose(velocity[-1, :2], command + drift, atol=0.005)
    assert position[-1, 2] == pytest.approx(1 - 0.2 * 9.81 / 25, abs=0.01)


def test_only_stop_holds_position():
    position, velocity = fly(np.zeros(2), np.array([1.4, 0.0]), 0.0, True)
    assert position[-1, 0] == pytest.approx(0.015 * 1.4 / (0.027 * 25), abs=0.02)
    assert np.abs(velocity[-1]).max() < 0.02


def test_conditions_follow_their_stated_distributions():
    keys = jax.random.split(KEY, 4000)
    drawn = jax.vmap(weather.draw, (0, None, None))(keys, 0.0, 1.4)
    speed = np.linalg.norm(drawn.steady_m_s, axis=-1)
    np.testing.assert_allclose(
        np.quantile(speed, [0, 0.25, 0.5, 1]), [0, 0.35, 0.7, 1.4], atol=0.04
    )
    np.testing.assert_allclose(drawn.steady_m_s.mean(0), 0, atol=0.04)
    np.testing.assert_allclose(np.bincount(drawn.delay_ticks) / len(keys), 3 * [1 / 3], atol=0.03)
    assert drawn.payload_share.max() == pytest.approx(0.2, abs=0.001)
    later = drawn
    for tick in range(10):
        later = jax.vmap(weather.blow)(later, jax.random.split(jax.random.key(tick), len(keys)))
    gusts = (jax.vmap(lambda own: own.wind_m_s)(later) - later.steady_m_s) / speed[:, None]
    np.testing.assert_allclose(gusts.std(0), 1 / 3, atol=0.015)
    assert np.corrcoef(drawn.gust[:, 0], later.gust[:, 0])[0, 1] == pytest.approx(
        np.exp(-1), abs=0.05
    )


def test_the_expert_succeeds_and_its_commands_arrive_late_by_the_delay():
    played = runner.record(wind_task.WindEnv(), wind_task.Expert(), KEY, range(24), slots=4)
    assert sum(row["success"] for row, _ in played) >= 23
    assert {row["delay_ticks"] for row, _ in played} == {0, 1, 2}
    for row, ticks in played:
        delay = row["delay_ticks"]
        np.testing.assert_allclose(
            ticks.after.last_command[delay : delay + 20], ticks.decision.action[:20, :2], atol=1e-6
        )


def test_the_observation_shows_nothing_of_the_conditions():
    env = wind_task.WindEnv()
    state = jax.jit(env.reset)(env.init(2), np.ones(2, bool), np.array([0, 2]), KEY)
    swapped = dataclasses.replace(
        state, weather=jax.tree.map(lambda leaf: leaf[::-1], state.weather)
    )
    observe = jax.jit(env.observe)
    assert jax.tree.all(jax.tree.map(np.array_equal, observe(state), observe(swapped)))
