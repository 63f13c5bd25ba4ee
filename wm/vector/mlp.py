"""The stock model: a network without memory that predicts a Gaussian, and whether all ends."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from wm import matmuls
from wm.dynamics import Dynamics, Outputs
from wm.recipe import Recipe
from wm.vector.scales import Scales
from wm.vector.sequences import Batch

_LOG_STD_RANGE = (-7.0, 1.0)  # Of standardised targets.


class Network(nn.Module):
    width: int = 64
    depth: int = 2
    precision: str = "float32"

    @nn.compact
    def __call__(self, features: Array, size: int) -> tuple[Array, Array, Array]:
        """The mean and the standard deviation of so many targets, and the logit of an ending."""
        hidden, product = features, matmuls.rounded(self.precision)
        for _ in range(self.depth):
            hidden = nn.hard_swish(nn.Dense(self.width, dot_general=product)(hidden))
        # The features reach the last layer directly, so what is linear extrapolates as such.
        last = nn.Dense(2 * size + 1, kernel_init=nn.initializers.zeros)
        outputs, (low, high) = last(jnp.concatenate([hidden, features], axis=-1)), _LOG_STD_RANGE
        log_std = low + (high - low) * nn.sigmoid(outputs[..., size:-1] / 2 + 2)
        return outputs[..., :size], jnp.exp(log_std), outputs[..., -1] - 3

    def fresh(self, key: PRNGKeyArray, scales: Scales) -> Any:
        return self.init(key, jnp.zeros(scales.feature_size), scales.target_size - 1)["params"]


class GaussianMlp(Dynamics):
    """Its belief is the state. A step samples the predicted Gaussian, as in PETS."""

    network: Network = struct.field(pytree_node=False)
    params: Any
    scales: Scales

    def gaussian(self, features: Array) -> Any:
        return self.network.apply({"params": self.params}, features, self.scales.target_size - 1)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
        return jax.random.normal(key, (*shape, self.scales.sizes.state), jnp.float32)

    def step(self, belief: Array, action: Array, key: Array) -> tuple[Array, Outputs]:
        mean, std, ending = self.gaussian(self.scales.features(belief, action))
        outputs = self.scales.outputs(belief, jnp.append(mean, nn.sigmoid(ending)), std, key)
        return outputs.state, outputs


def beta_nll(
    model: GaussianMlp, batch: Batch, key: PRNGKeyArray, outlier_deviations: float
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The β-NLL of Seitzer et al. (2022) at β = ½, plus the cross-entropy of endings.

    Under the plain likelihood, a network gives up on whatever it finds hard at first. Errors of
    more than `outlier_deviations` count linearly, as Huber's do.
    """
    features, targets, mask = batch.features[:, 0], batch.targets[:, 0], batch.mask[:, 0]
    mean, std, logit = model.gaussian(features)
    counts, error = mask[:, :-1] & (model.scales.values["target_std"] > 0), mean - targets[:, :-1]
    nll = optax.huber_loss(error / std, delta=outlier_deviations) + jnp.log(std)
    ending = (mask[:, -1] * optax.sigmoid_binary_cross_entropy(logit, targets[:, -1])).mean()
    terms = {"error": (counts * jnp.abs(error)).mean(), "ending": ending}
    return (counts * jax.lax.stop_gradient(std) * nll).mean() + ending, terms


@functools.cache  # Equal settings give the same functions, and so the same compiled program.
def recipe(network: Network, outlier_deviations: float) -> Recipe:
    loss = functools.partial(beta_nll, outlier_deviations=outlier_deviations)
    return Recipe(network.fresh, loss, functools.partial(GaussianMlp, network))
