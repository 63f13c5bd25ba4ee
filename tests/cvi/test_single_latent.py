"""The baselines' loss, on a linear-Gaussian world whose likelihood is known."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy

from cvi import single_latent
from cvi.distributions import Gaussian
from cvi.effects import PlainPosterior

ACTION, AFTER, ROWS = 0.7, -0.4, 40_000


@dataclasses.dataclass
class Linear:
    """z ~ N(0, 1), a ~ N(2z, 1) and s′ ~ N(−z, 1). Its posterior is exact, but for `error`."""

    decodes_states: bool
    error: float = 0.0

    @property
    def precision(self):
        return 5.0 + self.decodes_states

    def posterior(self, state, pushes, after):
        mean = (2 * pushes - self.decodes_states * after) / self.precision + self.error
        return PlainPosterior(Gaussian(mean, jnp.full_like(mean, self.precision**-0.5)), 1)

    def action_generator(self, state, code, motion):
        return Gaussian(2 * code.style, 1.0)

    def meta_dynamics(self, state, code):
        return Gaussian(-code.style, 1.0)


def loss(model, kl_weight=1.0):
    pushes, after = jnp.full((ROWS, 1), ACTION), jnp.full((ROWS, 1), AFTER)
    found = single_latent.loss(model, None, pushes, after, jax.random.key(0), kl_weight)
    return jax.tree.map(float, found)


@pytest.mark.parametrize("decodes_states", [False, True])
def test_the_loss_exceeds_the_negative_log_likelihood_by_the_posteriors_error(decodes_states):
    size = 1 + decodes_states
    marginal = scipy.stats.multivariate_normal(cov=np.array([[5, -2], [-2, 2]])[:size, :size])
    exact = -marginal.logpdf([ACTION, AFTER][:size])
    for error in (0.0, 0.3):
        model = Linear(decodes_states, error)
        total, terms = loss(model)
        assert total == pytest.approx(exact + model.precision * error**2 / 2, abs=0.02)
    assert loss(model, kl_weight=0.1)[0] == pytest.approx(total - 0.9 * terms["kl"], abs=1e-4)
