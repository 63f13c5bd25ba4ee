"""The loss that trains a latent world model on short stretches of flight."""

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, UInt8

from wm.latent.world_model import Readout, WorldModel

DISCOUNT = 0.9


@chex.dataclass(frozen=True)
class Batch:
    """Stretches of K actions and the K + 1 ticks around them.

    Images are costly, so only the first few stretches have a second one, from tick `later_tick`.
    """

    image: UInt8[Array, "batch height width 3"]
    later_image: UInt8[Array, "few height width 3"]
    later_tick: Int[Array, " few"]
    action: Float[Array, "batch K action"]
    state: Float[Array, "batch K+1 state"]
    offset: Float[Array, "batch K+1 goals 2"]
    present: Bool[Array, "batch K+1 goals"]
    in_view: Bool[Array, "batch K+1 goals"]
    shape: Int[Array, "batch K+1 goals"]


def unrolled_loss(
    model: WorldModel, batch: Batch, displacement_weight: float
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The loss at tick 0, plus the discounted mean of the losses along the imagined ticks.

    `model` is bound to its parameters. Also returns each term, for the training curves.
    """
    latents, discounts = imagine(model, batch)
    readout = model.read(latents)
    weights = (discounts / discounts[1:].sum()).at[0].set(1.0)
    terms = {name: weights @ losses for name, losses in head_losses(readout, batch).items()}
    terms["displacement"] = displacement_weight * weights @ displacement_loss(readout, batch)
    terms["latent"] = latent_loss(model, latents, batch, discounts)
    return sum(terms.values(), jnp.zeros(())), terms


def imagine(
    model: WorldModel, batch: Batch
) -> tuple[Float[Array, "batch K+1 latent"], Float[Array, " K+1"]]:
    """The encoded first tick and the imagined later ones, and the discount of each."""
    first = model.encode(batch.image, batch.state[:, 0])
    latents = jnp.concatenate([first[:, None], model.unroll(first, batch.action)], axis=1)
    return latents, DISCOUNT ** jnp.arange(batch.state.shape[1])


def head_losses(readout: Readout, batch: Batch) -> dict[str, Float[Array, " K+1"]]:
    """Each head's error at each tick. A goal counts only while it has stayed in view."""
    seen = jnp.cumprod(batch.in_view, axis=1) > 0
    # A metre of error matters most near the goal.
    nearness = 1 / (0.5 + 0.25 * jnp.linalg.norm(batch.offset, axis=-1))
    in_view = optax.sigmoid_binary_cross_entropy(readout.in_view_logit, seen)
    shape = optax.softmax_cross_entropy_with_integer_labels(readout.shape_logits, batch.shape)
    return {
        "offset": _mean_by_tick(nearness * _distance(readout.offset, batch.offset), seen),
        "in_view": 0.5 * in_view.mean((0, 2)),
        "shape": 0.3 * _mean_by_tick(shape, seen),
        "state": 0.3 * _distance(readout.state, batch.state).mean(0),
    }


def displacement_loss(readout: Readout, batch: Batch) -> Float[Array, " K+1"]:
    """The error in head(zₖ) − head(z₀), which is what the planner uses."""
    error = readout.offset - batch.offset
    return _mean_by_tick(_distance(error, error[:, :1]), batch.present)


def latent_loss(
    model: WorldModel, latents: Float[Array, "batch K+1 latent"], batch: Batch, discounts: Array
) -> Float[Array, ""]:
    """The squared error between an imagined latent and the encoder's own at that tick."""
    rows, ticks = jnp.arange(len(batch.later_tick)), batch.later_tick
    target = jax.lax.stop_gradient(model.encode(batch.later_image, batch.state[rows, ticks]))
    return jnp.average(((latents[rows, ticks] - target) ** 2).mean(-1), weights=discounts[ticks])


def _distance(a: Array, b: Array) -> Array:
    return jnp.sqrt(
        ((a - b) ** 2).sum(-1) + 1e-6
    )  # The constant keeps the gradient finite at zero.


def _mean_by_tick(values: Array, mask: Array) -> Array:
    return (values * mask).sum((0, 2)) / jnp.maximum(mask.sum((0, 2)), 1)
