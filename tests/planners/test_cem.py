import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planners import cem

KEY = jax.random.key(0)
THOROUGH = cem.Settings(samples=256, rounds=20, elites=32, initial_std=1.0)


def distance_to(target):
    return lambda actions: ((actions - target) ** 2).sum((1, 2))


@jax.jit
def minimise(target):
    return cem.plan(THOROUGH, distance_to(target), cem.init(3, 2), KEY)


@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6))
def test_it_finds_a_quadratics_minimum_and_shifts_it_for_the_next_step(values):
    target = np.reshape(values, (3, 2))
    state, info = minimise(target)
    np.testing.assert_allclose(info.actions, target, atol=0.01)
    np.testing.assert_allclose(state.warm_start, target[[1, 2, 2]], atol=0.01)


def test_a_perfect_warm_start_is_never_lost():
    best = jnp.full((3, 2), 0.25)
    _, info = cem.plan(cem.Settings(), distance_to(best), cem.State(warm_start=best), KEY)
    assert info.cost == 0


def test_candidates_are_constrained_before_they_are_scored():
    _, info = cem.plan(
        THOROUGH, distance_to(2.0), cem.init(3, 2), KEY, lambda a: jnp.clip(a, -0.5, 0.5)
    )
    np.testing.assert_allclose(info.actions, 0.5, atol=1e-3)
    assert info.cost == pytest.approx(6 * 1.5**2, rel=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_cost_loses(bad):
    def cost(actions):
        return jnp.where(actions[:, 0, 0] < 1.5, bad, distance_to(2.0)(actions))

    _, info = cem.plan(THOROUGH, cost, cem.init(1, 1), KEY)
    assert not info.failed
    assert info.actions[0, 0] == pytest.approx(2, abs=0.01)


def test_it_reports_when_every_cost_is_non_finite():
    state, info = cem.plan(cem.Settings(), lambda a: jnp.full(len(a), jnp.nan), cem.init(3, 2), KEY)
    assert info.failed
    np.testing.assert_array_equal(state.warm_start, 0)


def test_settings_that_keep_shapes_share_one_compilation():
    chex.clear_trace_counter()
    plan, cost = (
        jax.jit(chex.assert_max_traces(cem.plan, n=1), static_argnames="cost"),
        distance_to(1.0),
    )
    narrow, wide = (
        plan(cem.Settings(initial_std=std), cost, cem.init(3, 2), KEY)[1] for std in (0.01, 1.0)
    )
    assert wide.cost < narrow.cost
