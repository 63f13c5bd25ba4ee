"""The end-to-end baselines: cloned policies, which map pixels and words to commands."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, UInt8

from wm.latent.encoders import ConvEncoder
from wm.latent.published import OFFSET_UNIT_M

_TOKEN_WIDTH = 32


@chex.dataclass(frozen=True)
class Prediction:
    commands: Float[Array, "batch chunk 2"]  # In units of the top speed.
    token_logits: Float[Array, "batch chunk 2 bins"] | None
    stop_logit: Float[Array, " batch"]
    offset: Float[Array, "batch 2"]  # To the target, in metres.


@chex.dataclass(frozen=True)
class Labels:
    commands: Float[Array, "batch chunk 2"]
    stop: Bool[Array, " batch"]
    offset: Float[Array, "batch 2"]


class Policy(nn.Module):
    """Predicts the next `chunk` commands: by regression or, given `bins`, as tokens.

    With `selected`, `words` is a selector's one-hot choice. The network then works out what to do
    for every goal without words, and the choice picks one. Without `position_labels`, the offset
    head is only a probe, whose loss changes nothing else.
    """

    bins: int = 0
    chunk: int = 1
    position_labels: bool = False
    selected: bool = False
    width: int = 128

    @nn.compact
    def __call__(
        self,
        image: UInt8[Array, "batch height width 3"],
        state: Float[Array, "batch state"],
        words: Float[Array, "batch vocabulary"],
    ) -> Prediction:
        features = [ConvEncoder()(image), nn.relu(nn.Dense(32)(state))]
        if self.selected:
            per_goal = nn.DenseGeneral((words.shape[-1], self.width))(jnp.concatenate(features, -1))
            hidden = nn.relu((per_goal * words[..., None]).sum(-2))
        else:
            embed = nn.Dense(32, use_bias=False, kernel_init=nn.initializers.normal(1.0))
            features.append(embed(words / words.sum(-1, keepdims=True)))
            hidden = nn.relu(nn.Dense(self.width)(jnp.concatenate(features, -1)))

        if self.bins:
            steps = self.param("steps", nn.initializers.normal(0.1), (self.chunk, 2, _TOKEN_WIDTH))
            slots = nn.relu(nn.DenseGeneral((1, 2, _TOKEN_WIDTH))(hidden) + steps)
            logits = nn.Dense(self.bins)(slots)
            commands = (2 * logits.argmax(-1) + 1) / self.bins - 1
        else:
            logits, commands = None, nn.tanh(nn.DenseGeneral((self.chunk, 2))(hidden))
        probed = hidden if self.position_labels else jax.lax.stop_gradient(hidden)
        return Prediction(
            commands=commands,
            token_logits=logits,
            stop_logit=nn.Dense(1)(hidden)[:, 0],
            offset=OFFSET_UNIT_M * nn.Dense(2)(nn.relu(nn.Dense(64)(probed))),
        )


def cloning_loss(
    predicted: Prediction, labels: Labels, stop_weight: Float[Array, ""]
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Stops are rare, so each counts `stop_weight` times."""
    if predicted.token_logits is None:
        command = optax.huber_loss(predicted.commands, labels.commands)
    else:
        bins = predicted.token_logits.shape[-1]
        tokens = jnp.clip(((labels.commands + 1) * (bins / 2)).astype(int), 0, bins - 1)
        command = optax.softmax_cross_entropy_with_integer_labels(predicted.token_logits, tokens)
    stop = optax.sigmoid_binary_cross_entropy(predicted.stop_logit, labels.stop)
    terms = {
        "command": command.mean(),
        "stop": (jnp.where(labels.stop, stop_weight, 1) * stop).mean(),
        "offset": (((predicted.offset - labels.offset) / OFFSET_UNIT_M) ** 2).mean(),
    }
    return sum(terms.values(), jnp.zeros(())), terms
