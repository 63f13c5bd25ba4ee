"""Effect codes for objects on a table: their prior, and the structured posterior."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, PRNGKeyArray

from cvi.distributions import Draw, Gaussian

MAX_HEADING_SCALE = 0.6  # Up to here, wrapping a Gaussian round the circle leaves its entropy.


@chex.dataclass(frozen=True)
class Effect:
    """c. A plain code is only `style`: it has no anchor, and its heading is 1."""

    anchor: Float[Array, "... objects"]  # One-hot: the object that the effect is about.
    heading: Complex[Array, "..."]
    style: Float[Array, "... style"]


def plain(style: Float[Array, "... style"], objects: int) -> Effect:
    batch = style.shape[:-1]
    return Effect(
        anchor=jnp.zeros((*batch, objects)), heading=jnp.ones(batch, complex), style=style
    )


def draw_prior(
    key: PRNGKeyArray,
    shape: tuple[int, ...],
    odds: Float[Array, " objects"],
    style_size: int,
    structured: bool,
) -> Effect:
    """A unit Gaussian style and, if structured, a uniform heading and an object drawn by `odds`.

    With even odds for the objects present, this is p(c).
    """
    style_key, anchor_key, heading_key = jax.random.split(key, 3)
    style = jax.random.normal(style_key, (*shape, style_size))
    if not structured:
        return plain(style, len(odds))
    heading = jnp.exp(2j * jnp.pi * jax.random.uniform(heading_key, shape))
    return Effect(anchor=draw_object(anchor_key, shape, odds), heading=heading, style=style)


def jitter(key: PRNGKeyArray, code: Effect, heading_std: float, style_share: float) -> Effect:
    """A code near this one."""
    noise = jax.random.normal(key, (*code.heading.shape, 1 + code.style.shape[-1]))
    heading = code.heading * jnp.exp(1j * (heading_std * noise[..., 0]))
    # This blend leaves the unit Gaussian prior as it is.
    style = (1 - style_share**2) ** 0.5 * code.style + style_share * noise[..., 1:]
    return Effect(anchor=code.anchor, heading=heading, style=style)


def draw_object(
    key: PRNGKeyArray, shape: tuple[int, ...], odds: Float[Array, " objects"]
) -> Float[Array, "... objects"]:
    """One-hot choices in proportion to `odds`; all zero if those are."""
    edges = jnp.cumulative_sum(odds.astype(float), include_initial=True)
    dice = jax.random.uniform(key, (*shape, 1)) * edges[-1]
    return ((edges[:-1] <= dice) & (dice < edges[1:])).astype(float)


class PlainPosterior(NamedTuple):
    style: Gaussian
    objects: int

    def draw(self, key: PRNGKeyArray) -> Draw:
        style = self.style.draw(key)
        return Draw(plain(style.value, self.objects), style.kl)


class StructuredPosterior(NamedTuple):
    """A categorical over objects and, given one, a wrapped Gaussian heading and a style."""

    logits: Float[Array, "batch objects"]
    heading: Complex[Array, "batch objects"]
    heading_scale: Float[Array, "batch objects"]
    style: Gaussian  # (batch, objects, style)
    present: Bool[Array, "batch objects"]

    def draw(self, key: PRNGKeyArray) -> Draw:
        anchor_key, heading_key, style_key = jax.random.split(key, 3)
        log_probs = jax.nn.log_softmax(jnp.where(self.present, self.logits, -1e9))
        anchor = jax.nn.one_hot(jax.random.categorical(anchor_key, log_probs), log_probs.shape[-1])
        noise = self.heading_scale * jax.random.normal(heading_key, anchor.shape)
        style = self.style.draw(style_key)
        anchor_kl = (jnp.exp(log_probs) * log_probs).sum(-1) + jnp.log(self.present.sum(-1))
        heading_kl = 0.5 * np.log(2 * np.pi / np.e) - jnp.log(self.heading_scale)
        effect = Effect(
            anchor=anchor,
            heading=(anchor * self.heading * jnp.exp(1j * noise)).sum(-1),
            style=(anchor[..., None] * style.value).sum(-2),
        )
        kl = anchor_kl + (anchor * (heading_kl + style.kl)).sum(-1)
        return Draw(effect, kl, (anchor * log_probs).sum(-1))
