import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from planners import disturbance

SETTINGS = disturbance.Settings(tick_s=0.2, lag_s=0.4, gain=0.4)
update, predict = jax.jit(disturbance.update), jax.jit(disturbance.predict)


@given(st.integers(0, 2), st.floats(-0.3, 0.3), st.integers(0, 99))
def test_it_finds_the_delay_and_the_drift_of_a_lagging_mass(delay, drift, seed):
    commands = np.random.default_rng(seed).uniform(-0.5, 0.5, (30, 2))
    belief, velocity, position, positions = disturbance.init(3, 2), np.zeros(2), np.zeros(2), []
    for tick, command in enumerate(commands):
        aim = (commands[tick - delay] if tick >= delay else 0) + np.array([drift, -drift])
        for _ in range(400):
            velocity = velocity + 0.2 / 400 * (aim - velocity) / 0.4
            position = position + 0.2 / 400 * velocity
        positions.append(position)
        if tick < 24:
            belief = update(SETTINGS, belief, command, False, velocity)
    predicted = predict(SETTINGS, belief, commands[None, 24:])[0]
    np.testing.assert_allclose(predicted, np.array(positions[24:]) - positions[23], atol=0.003)
