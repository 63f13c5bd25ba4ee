"""The goal selector: the only model that reads the sentence."""

import flax.linen as nn
import optax
from jaxtyping import Array, Float, Int


class Selector(nn.Module):
    """A linear classifier on the mean of a sentence's word embeddings."""

    goals: int
    embedding_size: int = 16

    @nn.compact
    def __call__(self, words: Float[Array, "... vocabulary"]) -> Float[Array, "... goals"]:
        embed = nn.Dense(
            self.embedding_size, use_bias=False, kernel_init=nn.initializers.normal(0.01)
        )
        return nn.Dense(self.goals, use_bias=False)(embed(words / words.sum(-1, keepdims=True)))


def selector_loss(
    selector: Selector, words: Float[Array, "batch vocabulary"], goal: Int[Array, " batch"]
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Cross-entropy, for a `selector` that is bound to its parameters."""
    logits = selector(words)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, goal).mean()
    return loss, {"error_rate": (logits.argmax(-1) != goal).mean()}
