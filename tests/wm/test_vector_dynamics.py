import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wm.ensemble import ensemble_loss
from wm.vector import mlp, sequences
from wm.vector.coordinates import Coordinates
from wm.vector.scales import Scales, Sizes, statistics
from wm.vector_dynamics import VectorDynamics

# The state is a pose, a point and a heading; the action is a vector and a joint's angle.
FRAMED = Coordinates(
    angles=(8,), frame=(0, 1, 2), points=((3, 4),), vectors=((6, 7),), headings=(5,)
)


def carried(rows, shift, turn):
    """The same scene, seen from elsewhere."""
    rows = rows.copy()
    for x, moves in ((0, 1), (3, 1), (6, 0)):
        if x < rows.shape[1]:
            turned = (rows[:, x] + 1j * rows[:, x + 1]) * np.exp(1j * turn) + moves * shift
            rows[:, x], rows[:, x + 1] = turned.real, turned.imag
    rows[:, [2, 5]] += turn
    return rows


@given(st.complex_numbers(max_magnitude=1e6), st.floats(-10, 10), st.integers(0, 99))
def test_features_and_changes_are_the_same_wherever_the_scene_stands(shift, turn, seed):
    rng = np.random.default_rng(seed)
    before, after = rng.uniform(-3, 3, (4, 9)), rng.uniform(-3, 3, (4, 6))
    moved = carried(before, shift, turn)
    np.testing.assert_allclose(
        FRAMED.features(moved[:, :6], moved[:, 6:]),
        FRAMED.features(before[:, :6], before[:, 6:]),
        atol=1e-6,
    )
    change = FRAMED.change(before[:, :6], after)
    np.testing.assert_allclose(
        FRAMED.change(moved[:, :6], carried(after, shift, turn)), change, atol=1e-6
    )
    np.testing.assert_allclose(FRAMED.moved(before[:, :6], change), after, atol=1e-9)


def test_variance_turns_with_the_frame():
    state, std = np.array([0, 0, 0.5, 1, 1, 0]), np.array([3, 1, 0.1, 1, 2, 0.1])
    changes = std * np.random.default_rng(0).normal(size=(100_000, 6))
    sampled = FRAMED.moved(np.tile(state, (len(changes), 1)), changes).var(0)
    np.testing.assert_allclose(FRAMED.variance(state, std**2), sampled, rtol=0.03)


def test_it_learns_a_mean_its_noise_and_an_ending_and_is_unsure_far_from_the_data():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (4096, 3)) * [1, 0, 1]
    noise = np.where(inputs[:, 0] > 0, 0.2, 0.05) * rng.normal(size=len(inputs))
    targets = np.column_stack([np.sin(3 * inputs[:, 2]) + noise, inputs[:, 1], inputs[:, 0] ** 2])
    rows = {"state": inputs[:, :2], "action": inputs[:, 2:], "episode": np.arange(len(inputs))}
    rows |= {"next_state": inputs[:, :2] + targets[:, :2], "reward": targets[:, 2]}
    data = jax.device_put(sequences.table(Sizes(2, 1), rows | {"terminated": inputs[:, 2] > 0.5}))
    untrained = VectorDynamics(mlp.recipe(mlp.Network(32), 1e3), 4, None, Scales.blank(Sizes(2, 1)))
    optimiser = optax.adam(optax.linear_schedule(0.02, 0, 1500))

    def bound(params):
        return untrained.with_variables({"params": params, "scales": data["scales"]})

    def step(state, key):
        gradient = jax.grad(lambda own: ensemble_loss(bound(own), data, 128, key)[0])(state[0])
        updates, moments = optimiser.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    fresh, keys = (
        untrained.fresh(jax.random.key(0))["params"],
        jax.random.split(jax.random.key(1), 1500),
    )
    model = bound(jax.lax.scan(step, (fresh, optimiser.init(fresh)), keys)[0][0])
    near = model.predict([[-0.5, 0], [0.5, 0]], [[0.2], [0.8]])
    np.testing.assert_allclose(near.state[:, 0], np.add([-0.5, 0.5], np.sin([0.6, 2.4])), atol=0.06)
    np.testing.assert_allclose(near.std, [[0.05, 0], [0.2, 0]], rtol=0.35)
    np.testing.assert_allclose(near.reward, 0.25, atol=0.03)
    np.testing.assert_allclose(near.termination, [0, 1], atol=0.05)
    assert model.predict([-0.5, 0], [4.0]).std[0] > 3 * near.std[0, 0]
    starts, plans, key = np.float32([[-0.5, 0], [0.5, 0]]), np.zeros((2, 3, 1)), jax.random.key(0)
    together, alone = model.imagine(starts, plans, key), model.imagine(starts[1], plans[1:], key)
    np.testing.assert_allclose(together.next_state[:, :, 1:], alone.next_state, atol=1e-5)
    with pytest.raises(ValueError, match="states of 2 numbers"):
        model.predict([0], [0])


@given(st.floats(-1e7, 1e7), st.integers(2, 3000), st.sampled_from([np.float32, np.float64]))
def test_a_constant_column_is_ignored_and_a_small_motion_far_from_zero_is_not(value, rows, dtype):
    constant = np.full((rows, 2), value, dtype)
    scales = statistics(constant, constant)
    assert not scales["feature_gain"].any() and not scales["target_std"].any()
    moving = value + 1e-3 * np.sin(np.arange(rows))[:, None]
    assert statistics(moving, moving)["feature_gain"] == pytest.approx(1 / moving.std(), rel=1e-3)
