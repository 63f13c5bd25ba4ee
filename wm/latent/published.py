"""The drone's world model and loss as the source published them, to compare ours with."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from wm.latent import unrolled_loss
from wm.latent.encoders import ENCODERS
from wm.latent.unrolled_loss import Batch
from wm.latent.world_model import Latent, Readout, WorldModel

OFFSET_UNIT_M = 3.0
_ACTION_UNIT = 0.5
_HEAD_WIDTH = 64


class PublishedModel(WorldModel):
    """It standardises the state, has no head for view or shape, and takes every goal as seen."""

    state_mean: tuple[float, ...] = (0.0,)
    state_std: tuple[float, ...] = (1.0,)

    def setup(self) -> None:
        def mlp(*widths: int) -> nn.Module:
            layers = [layer for width in widths for layer in (nn.Dense(width), nn.relu)]
            return nn.Sequential(layers[:-1])

        self.image_encoder = ENCODERS[self.encoder](self.encoder_width)
        self.state_encoder = nn.Sequential([nn.Dense(32), nn.relu])
        self.fusion = nn.Sequential([nn.Dense(self.latent_size), nn.LayerNorm()])
        self.change = mlp(self.dynamics_width, self.dynamics_width, self.latent_size)
        self.norm = nn.LayerNorm()
        self.offset_mlp = mlp(_HEAD_WIDTH, 2 * self.goals)
        self.state_mlp = mlp(_HEAD_WIDTH, self.state_size)

    def standardise(self, state: Float[Array, "... state"]) -> Float[Array, "... state"]:
        return (state - jnp.array(self.state_mean)) / jnp.array(self.state_std)

    def encode(
        self, image: UInt8[Array, "batch height width 3"], state: Float[Array, "batch state"]
    ) -> Latent:
        features = [self.image_encoder(image), self.state_encoder(self.standardise(state))]
        return self.fusion(jnp.concatenate(features, axis=-1))

    def step(self, latent: Latent, action: Float[Array, "batch action"]) -> Latent:
        inputs = jnp.concatenate([latent, action / _ACTION_UNIT], axis=-1)
        return self.norm(latent + self.change(inputs))

    def offset(self, latent: Float[Array, "... latent"], goal: Array) -> Float[Array, "... 2"]:
        return self.offsets(latent)[..., goal, :]

    def offsets(self, latent: Float[Array, "... latent"]) -> Float[Array, "... goals 2"]:
        return OFFSET_UNIT_M * self.offset_mlp(latent).reshape(*latent.shape[:-1], self.goals, 2)

    def read(self, latent: Float[Array, "... latent"]) -> Readout:
        per_goal = (*latent.shape[:-1], self.goals)
        return Readout(
            state=self.state_mlp(latent) * jnp.array(self.state_std) + jnp.array(self.state_mean),
            offset=self.offsets(latent),
            in_view_logit=jnp.ones(per_goal),
            shape_logits=jnp.zeros((*per_goal, self.shapes)),
        )


def published_loss(
    model: PublishedModel, batch: Batch, displacement_weight: float
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Squared errors at tick 0, plus their discounted sum along the imagined ticks.

    The source has no displacement loss, which is a `displacement_weight` of zero.
    """
    latents, discounts = unrolled_loss.imagine(model, batch)
    readout, imagined = model.read(latents), discounts[1:].sum()
    offset_error = (((readout.offset - batch.offset) / OFFSET_UNIT_M) ** 2).mean(-1)
    state_error = (model.standardise(readout.state) - model.standardise(batch.state)) ** 2
    displacement = discounts @ unrolled_loss.displacement_loss(readout, batch) / imagined
    terms = {
        "offset": discounts @ offset_error.mean((0, 2), where=batch.present),
        "state": discounts @ state_error.mean((0, 2)),
        "displacement": displacement_weight * displacement,
        "latent": imagined * unrolled_loss.latent_loss(model, latents, batch, discounts),
    }
    return sum(terms.values(), jnp.zeros(())), terms
