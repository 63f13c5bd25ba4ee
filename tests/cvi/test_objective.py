"""The bounds, on a linear-Gaussian world whose likelihoods are known.

With c and z unit Gaussians, s′ = s + 2c + noise and a = c − 1.5z + noise.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.stats

from cvi import effects, objective
from cvi.distributions import Draw, Gaussian

NOISE = 0.5
KEY = jax.random.key(0)
STATE, C, Z, E1, E2 = np.random.default_rng(0).normal(size=(5, 20_000, 1)).astype(np.float32)
NEXT, ACTION = STATE + 2 * C + NOISE * E1, C - 1.5 * Z + NOISE * E2


class Linear(NamedTuple):
    """The true h and g, with posteriors to be learned."""

    q_h: jax.Array
    q_g: jax.Array

    def meta_dynamics(self, state, effect):
        return Gaussian(state + 2 * effect, NOISE)

    def action_generator(self, state, effect, motion):
        return Gaussian(effect - 1.5 * motion, NOISE)

    def effect_posterior(self, state, next_state):
        return Gaussian(self.q_h[0] * (next_state - state), jnp.exp(self.q_h[1]))

    def motion_posterior(self, state, actions, effect):
        return Gaussian(self.q_g[0] * actions + self.q_g[1] * effect, jnp.exp(self.q_g[2]))


def gaps(model):
    """Each exact log-likelihood minus its bound. Under q_h, a given s and s′ is Gaussian too."""
    terms, _ = objective.sample_terms(model, STATE, ACTION, NEXT, KEY)
    q_h = model.effect_posterior(STATE, NEXT)
    state = scipy.stats.norm.logpdf(NEXT, STATE, np.sqrt(4 + NOISE**2))
    action = scipy.stats.norm.logpdf(ACTION, q_h.mean, np.sqrt(q_h.scale**2 + 1.5**2 + NOISE**2))
    return np.array([state.mean() + terms.j_h().mean(), action.mean() + terms.j_g().mean()])


def test_both_bounds_hold_and_tighten_with_training():
    model, optimiser = (
        Linear(jnp.zeros(2), jnp.zeros(3)),
        optax.adam(optax.linear_schedule(0.05, 0, 400)),
    )

    @jax.jit
    def step(model, state, key):
        gradient = jax.grad(lambda m: objective.loss(m, STATE, ACTION, NEXT, key)[0])(model)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(model, updates), state

    state, history = optimiser.init(model), [gaps(model)]
    for index in range(400):
        model, state = step(model, state, jax.random.fold_in(KEY, index))
        if index in (10, 30, 399):
            history.append(gaps(model))
    assert np.all(np.array(history) > -0.02)  # Sampling error.
    assert np.all(np.diff(history, axis=0) < 0)
    assert np.all(history[0] > 5) and np.all(history[-1] < 0.03)


def test_the_state_bound_is_exact_at_the_true_posterior():
    exact = Linear(jnp.array([2 / 4.25, 0.5 * np.log(0.25 / 4.25)]), jnp.zeros(3))
    assert gaps(exact)[0] == pytest.approx(0, abs=0.015)


class Coin(NamedTuple):
    """An effect that is heads with probability sigmoid(logit), and costs 3 nats if it is."""

    logit: jax.Array

    def draw(self, key):
        heads = jax.random.bernoulli(key, jax.nn.sigmoid(self.logit), (len(STATE),))
        return Draw(
            heads,
            jnp.zeros(len(STATE)),
            jax.nn.log_sigmoid(jnp.where(heads, self.logit, -self.logit)),
        )

    def effect_posterior(self, state, next_state):
        return self

    def meta_dynamics(self, state, effect):
        return Gaussian(NEXT + np.sqrt(6) * effect[:, None], 1.0)

    def motion_posterior(self, state, actions, effect):
        return Gaussian(0 * state, 1.0)

    def action_generator(self, state, effect, motion):
        return Gaussian(state, 1.0)


def test_a_discrete_choice_gets_the_exact_gradient_on_average():
    gradient = jax.grad(lambda logit: objective.loss(Coin(logit), STATE, ACTION, NEXT, KEY)[0])(1.0)
    heads = 1 / (1 + np.exp(-1))
    assert gradient == pytest.approx(3 * heads * (1 - heads), rel=0.03)


def test_the_structured_posteriors_kl_agrees_with_scipy():
    def rows(*values):
        return jnp.tile(jnp.array(values), (20_000, 1))

    scale = effects.MAX_HEADING_SCALE
    style = Gaussian(rows(1.0, 1, 1)[..., None], rows(1.0, 1, 1)[..., None])
    posterior = effects.StructuredPosterior(
        jnp.log(rows(0.8, 0.2, 5)),
        rows(1j, 1j, 1j),
        rows(scale, scale, scale),
        style,
        rows(True, True, False),
    )
    draw, angles = posterior.draw(KEY), np.linspace(-np.pi, np.pi, 2000, endpoint=False)
    wrapped = sum(scipy.stats.norm.pdf(angles + 2 * np.pi * turn, 0, scale) for turn in (-1, 0, 1))
    expected = (
        scipy.stats.entropy([0.8, 0.2], [0.5, 0.5])
        + scipy.stats.entropy(wrapped, 0 * angles + 1)
        + 0.5
    )
    assert draw.kl.mean() == pytest.approx(expected, abs=1e-3)
    np.testing.assert_allclose(draw.value.anchor.mean(0), [0.8, 0.2, 0], atol=0.01)
    assert np.angle(draw.value.heading / 1j).std() == pytest.approx(scale, rel=0.03)


def test_the_prior_picks_evenly_among_the_objects_present():
    effect = effects.draw_prior(
        KEY, (6000,), jnp.array([True, False, True, True]), 2, structured=True
    )
    np.testing.assert_allclose(effect.anchor.mean(0), [1 / 3, 0, 1 / 3, 1 / 3], atol=0.02)
    assert abs(effect.heading.mean()) < 0.03
