"""What the objective needs of a distribution, and the common ones. Events lie on the last axis."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class Likelihood(Protocol):
    def log_prob(self, value: Any) -> Float[Array, " batch"]: ...


class Draw(NamedTuple):
    """A sample of a posterior, with an unbiased estimate of its KL divergence from the prior.

    Gradients flow through `value`. If part of it is a discrete choice, which they cannot flow
    through, `choice_log_prob` is that choice's log-probability.
    """

    value: Any
    kl: Float[Array, " batch"]
    choice_log_prob: Float[Array, " batch"] | float = 0.0


class Posterior(Protocol):
    def draw(self, key: PRNGKeyArray) -> Draw: ...


class Gaussian(NamedTuple):
    """A diagonal Gaussian. As a posterior, its prior is the unit Gaussian."""

    mean: Float[Array, "batch event"]
    scale: Float[Array, "batch event"]

    def log_prob(self, value: Array) -> Float[Array, " batch"]:
        return jax.scipy.stats.norm.logpdf(value, self.mean, self.scale).sum(-1)

    def draw(self, key: PRNGKeyArray) -> Draw:
        kl = (0.5 * (self.mean**2 + self.scale**2 - 1) - jnp.log(self.scale)).sum(-1)
        return Draw(self.mean + self.scale * jax.random.normal(key, self.mean.shape), kl)


class Laplace(NamedTuple):
    """Independent Laplace variables, whose heavy tails forgive the odd collision."""

    mean: Float[Array, "batch event"]
    scale: Float[Array, "batch event"]

    def log_prob(self, value: Array) -> Float[Array, " batch"]:
        return jax.scipy.stats.laplace.logpdf(value, self.mean, self.scale).sum(-1)


def gaussian_from(outputs: Float[Array, "... twice_event"]) -> Gaussian:
    """Reads a network's outputs as the means, then the log-scales."""
    mean, log_scale = jnp.split(outputs, 2, axis=-1)
    return Gaussian(mean, jnp.exp(jnp.clip(log_scale - 1, -8, 2)))
