"""A head on a frozen text encoder: the tag of each word, and whether a sentence is a request."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

Words = Float[Array, "batch words features"]

_NOISE = 1.4


class Tagger(nn.Module):
    """It is nearly linear, so that a word it never saw is judged by the words that it resembles."""

    tags: int
    width: int = 64

    @nn.compact
    def __call__(
        self, words: Words, real: Bool[Array, "batch words"]
    ) -> tuple[Float[Array, "batch words tags"], Float[Array, " batch"]]:
        tags = nn.Dense(self.tags, kernel_init=nn.initializers.zeros)(words)
        cues = nn.relu(nn.Dense(self.width)(words)).max(1, where=real[..., None], initial=0)
        return tags, nn.Dense(1)(cues)[:, 0]


def tagger_loss(
    tagger: Tagger,
    words: Words,
    tags: Int[Array, "batch words"],
    is_request: Bool[Array, " batch"],
    judged: Bool[Array, " batch"],
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Cross-entropies, for a bound `tagger`. Tags of −1 pad. Noise stands in for unseen words.

    Only the sentences that are `judged` teach it what a request is.
    """
    real = tags >= 0
    noise = _NOISE * jax.random.normal(key, words.shape[1:])
    tag_logits, request_logit = tagger(words + noise, real)
    tagging = optax.softmax_cross_entropy_with_integer_labels(tag_logits, jnp.maximum(tags, 0))
    judging = optax.sigmoid_binary_cross_entropy(request_logit, is_request)
    terms = {"tags": tagging.mean(where=real), "request": (judged * judging).mean()}
    return terms["tags"] + terms["request"], terms
