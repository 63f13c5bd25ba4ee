import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wm.motion.disturbance import DisturbanceObserver

MODEL = DisturbanceObserver(delays=3, tick_s=0.2, lag_s=0.4, gain=0.4)


@jax.jit
def update(belief, command, velocity):
    return MODEL.observe(MODEL.step(belief, command, None)[0], velocity)


@jax.jit
def predict(belief, commands):
    return MODEL.rollout(belief, np.zeros(2), commands[None], jax.random.key(0)).next_state[:, 0]


@given(st.integers(0, 2), st.floats(-0.3, 0.3), st.integers(0, 99))
def test_it_finds_the_delay_and_the_drift_of_a_lagging_mass(delay, drift, seed):
    commands = np.random.default_rng(seed).uniform(-0.5, 0.5, (30, 2))
    belief, velocity, position, positions = MODEL.init(), np.zeros(2), np.zeros(2), []
    for tick, command in enumerate(commands):
        aim = (commands[tick - delay] if tick >= delay else 0) + np.array([drift, -drift])
        for _ in range(400):
            velocity = velocity + 0.2 / 400 * (aim - velocity) / 0.4
            position = position + 0.2 / 400 * velocity
        positions.append(position)
        if tick < 24:
            belief = update(belief, command, velocity)
    predicted = predict(belief, commands[24:])
    np.testing.assert_allclose(predicted, np.array(positions[24:]) - positions[23], atol=0.003)
