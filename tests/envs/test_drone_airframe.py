import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from envs.drone import airframe

DRONES, TICKS = 256, 20


@jax.jit
def hold(command):
    """Every physics step of many drones that hold one command, as (drone, step) arrays."""

    def one(key):
        keys = jax.random.split(key, TICKS + 1)
        start = airframe.hovering(jnp.array([0, 0, 1.0]), keys[0])
        _, path = jax.lax.scan(
            lambda flight, key: airframe.fly(flight, command, key), start, keys[1:]
        )
        return jax.tree.map(lambda leaf: leaf.reshape(-1, leaf.shape[-1]), path)

    return jax.vmap(one)(jax.random.split(jax.random.key(0), DRONES))


def test_the_airframe_has_the_published_mass_thrust_and_drag():
    model = airframe.mujoco_model()
    data = mujoco.MjData(model)
    data.ctrl[:], data.qvel[0] = 10.0, 1.0
    mujoco.mj_forward(model, data)
    assert model.nu == 4
    assert model.body("drone").mass == pytest.approx(0.027)
    np.testing.assert_allclose(data.qacc, [-0.015 / 0.027, 0, 1.25 * 9.81, 0, 0, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("command", "velocity"), [((0.3, -0.2), (0.3, -0.2)), ((-3.0, 4.0), (-0.3, 0.4))]
)
def test_it_flies_the_capped_command_level_and_facing_forward(command, velocity):
    path = hold(jnp.array(command))
    np.testing.assert_allclose(path.qvel[:, -1, :2].mean(0), velocity, atol=0.01)
    assert np.abs(path.position[..., 2] - 1).max() < 0.05
    turns = Rotation.from_quat(np.reshape(path.qpos[..., 3:], (-1, 4)), scalar_first=True)
    assert np.abs(turns.as_euler("ZYX")[:, 0]).max() < 0.02
    assert 10 < np.degrees(turns.magnitude().max()) <= 35


def test_drift_has_the_stated_size_and_memory_and_moves_the_drone():
    path = hold(jnp.zeros(2))
    np.testing.assert_allclose(path.drift[:, -1].std(0), [0.03, 0.03, 0.01], rtol=0.15)
    now, later = path.raw_drift[:, 0, :2].ravel(), path.raw_drift[:, 300, :2].ravel()
    assert np.corrcoef(now, later)[0, 1] == pytest.approx(np.exp(-1), abs=0.1)
    assert path.position[:, -1, :2].std() > 0.02


def test_the_setpoint_leads_by_no_more_than_its_limit():
    flight = airframe.hovering(jnp.array([0, 0, 1.0]), jax.random.key(0))
    flight, _ = airframe.fly(
        flight.replace(setpoint=jnp.array([5.0, 0, 1])), jnp.zeros(2), jax.random.key(1)
    )
    assert 0.2 < np.linalg.norm((flight.setpoint - flight.position - flight.drift)[:2]) <= 0.3


def test_the_state_agrees_with_scipy_and_holds_no_position():
    turn = Rotation.from_euler("ZYX", [0.3, -0.2, 0.1])
    flight = airframe.hovering(jnp.zeros(3), jax.random.key(0)).replace(
        qpos=jnp.array([7, 8, 1.5, *turn.as_quat(scalar_first=True)]),
        qvel=jnp.arange(6.0),
        drift=jnp.zeros(3),
    )
    expected = [*turn.inv().apply([0, 1, 2]), 0.1, -0.2, np.sin(0.3), np.cos(0.3), 3, 4, 5, 1.5]
    np.testing.assert_allclose(airframe.sense(flight), expected, atol=1e-5)
