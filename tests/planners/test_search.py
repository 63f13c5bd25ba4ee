"""What CEM and MPPI both promise, and what each adds."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from planners import cem, mppi
from planners.objective import Objective, cautious_cost

KEY = jax.random.key(0)
PLANNERS = [
    (
        cem.plan,
        cem.Settings(samples=300, rounds=20, elites=30, noise_exponent=1.0, elite_reuse=0.3),
    ),
    (mppi.plan, mppi.Settings(samples=512, rounds=20, initial_std=0.2, temperature=0.05)),
]


def distance_to(target):
    return lambda actions: ((actions - target) ** 2).sum((1, 2))


def noise(exponent, horizon=32, samples=4096):
    seeds = cem.noise_seeds(KEY, 1, cem.init(horizon, 2))[0]
    return np.asarray(cem.coloured_noise(seeds, samples, exponent))


@pytest.mark.parametrize(("plan", "settings"), PLANNERS)
def test_it_finds_a_constrained_minimum_past_non_finite_costs(plan, settings):
    target = jnp.array([[0.3, -2.0], [0.0, 0.2]])

    def cost(actions):
        return jnp.where(actions[:, 0, 0] < 0.05, jnp.nan, distance_to(target)(actions))

    state, info = plan(settings, cost, cem.init(2, 2), KEY, lambda a: jnp.clip(a, -0.5, 0.5))
    np.testing.assert_allclose(info.actions, target.clip(-0.5, 0.5), atol=0.06)
    np.testing.assert_array_equal(state.warm_start, info.actions[np.array([1, 1])])
    assert not info.failed


@pytest.mark.parametrize(("plan", "settings"), PLANNERS)
def test_with_no_finite_cost_it_keeps_the_warm_start(plan, settings):
    start = cem.State(warm_start=jnp.full((3, 2), 0.25))
    _, info = plan(settings, lambda actions: jnp.full(len(actions), jnp.inf), start, KEY)
    assert info.failed
    np.testing.assert_array_equal(info.actions, 0.25)


def test_a_round_of_mppi_gives_the_gaussian_posteriors_mean():
    std, temperature, target = 0.5, 0.4, 0.6
    settings = mppi.Settings(samples=32_768, initial_std=std, temperature=temperature)
    _, info = mppi.plan(settings, distance_to(target), cem.init(1, 1), KEY)
    precision = 2 / temperature
    assert info.actions[0, 0] == pytest.approx(target * precision / (precision + std**-2), abs=0.01)


@pytest.mark.parametrize("exponent", [0.0, 1.0, 2.0])
def test_noise_has_unit_variance_and_the_asked_spectrum(exponent):
    drawn = noise(exponent)
    assert drawn.std() == pytest.approx(1, abs=0.03) and abs(drawn.mean()) < 0.03
    frequency, power = scipy.signal.periodogram(drawn, axis=1)
    slope = np.polyfit(np.log(frequency[1:-1]), np.log(power.mean((0, 2))[1:-1]), 1)[0]
    assert slope == pytest.approx(-exponent, abs=0.05)


def test_white_noise_is_uncorrelated_across_steps_and_actions():
    correlations = np.corrcoef(noise(0.0, horizon=8).reshape(16, -1))
    assert np.abs(correlations - np.eye(16)).max() < 0.06


@pytest.mark.parametrize("samples", [32, 512])
@pytest.mark.parametrize(("share", "kept"), [(0.0, 1), (0.5, 4), (1.0, 8)])
def test_the_reused_elites_are_the_last_rounds_best(samples, share, kept):
    cost, rounds = distance_to(1.0), []
    settings = cem.Settings(samples=samples, rounds=2, elite_reuse=share)
    with jax.disable_jit():
        cem.plan(settings, lambda a: rounds.append(np.array(a)) or cost(a), cem.init(3, 2), KEY)
    first, second = rounds
    same = np.flatnonzero((first == second).all((1, 2)))
    assert set(same) == set(np.argsort(cost(first))[:kept])


@given(st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_step_and_the_terminal_value_count_by_the_chance_of_reaching_them(ending, discount, ends):
    imagined = types.SimpleNamespace(termination=jnp.full((6, 3, 1), ending))
    objective = Objective(lambda *_: jnp.ones((6, 3, 1)), discount=discount, terminates=ends)
    kept = discount * (1 - ending * ends)
    running = sum(kept**t for t in range(6))
    assert objective(imagined, None)[0] == pytest.approx(running, rel=1e-4)
    valued = objective._replace(terminal=lambda _: jnp.full((3, 1), 10.0))
    assert valued(imagined, None)[0] == pytest.approx(running + 10 * kept**6, rel=1e-4)


def test_one_hopeful_particle_cannot_carry_a_plan():
    agreed, exploit = [-1.0] * 5, [0.0, 0.0, 0.0, 0.0, -50.0]
    totals = jnp.array([agreed, exploit]).T
    assert [cautious_cost(totals, caution).argmin() for caution in (0.0, 0.5)] == [1, 0]


def test_a_planner_of_ones_own_follows_its_cheapest_finite_candidate():
    candidates = jnp.arange(18.0).reshape(3, 3, 2)
    state, info = cem.choose(candidates, jnp.array([jnp.nan, 2.0, 1.0]))
    np.testing.assert_array_equal(info.actions, candidates[2])
    np.testing.assert_array_equal(state.warm_start, candidates[2, np.array([1, 2, 2])])
    assert cem.choose(candidates, jnp.full(3, jnp.nan))[1].failed and not info.failed


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("plan", "settings"), PLANNERS)
def test_it_plans_in_either_precision_when_float64_is_enabled(plan, settings, dtype):
    with jax.enable_x64(True):
        start = cem.State(warm_start=jnp.zeros((3, 2), dtype))
        state, info = jax.jit(plan, static_argnums=1)(
            settings, distance_to(np.full(2, 0.3)), start, KEY
        )
        assert state.warm_start.dtype == dtype
        np.testing.assert_allclose(info.actions, 0.3, atol=0.05)
