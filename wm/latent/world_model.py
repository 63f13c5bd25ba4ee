"""A latent world model: an encoder, dynamics in its latent space, and heads that read it."""

import functools
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, UInt8

from wm import matmuls
from wm.dynamics import Dynamics, Outputs
from wm.latent.encoders import ENCODERS

Latent = Float[Array, "batch latent"]


@chex.dataclass(frozen=True)
class Readout:
    """What the heads read from a latent: the robot's state, and three facts about every goal."""

    state: Float[Array, "... state"]
    offset: Float[Array, "... goals 2"]
    in_view_logit: Float[Array, "... goals"]
    shape_logits: Float[Array, "... goals shapes"]


class WorldModel(nn.Module):
    """Describes every goal from an image and a state. The sentence goes to a selector instead."""

    goals: int
    shapes: int
    state_size: int
    encoder: str = "patches"
    latent_size: int = 64
    encoder_width: int = 128
    dynamics_width: int = 128
    dynamics_precision: str = "float32"

    def setup(self) -> None:
        self.image_encoder = ENCODERS[self.encoder](self.encoder_width)
        self.state_encoder = nn.Sequential([nn.Dense(32), nn.silu])
        hidden: list[Any] = [nn.Dense(self.encoder_width), nn.LayerNorm(), nn.silu]
        self.fusion = nn.Sequential([*hidden, nn.Dense(self.latent_size), nn.LayerNorm()])
        rounded = functools.partial(nn.Dense, dot_general=matmuls.rounded(self.dynamics_precision))
        self.from_latent = rounded(self.dynamics_width)
        self.from_action = nn.Dense(self.dynamics_width, use_bias=False, dot_general=matmuls.thin)
        self.to_change = rounded(self.latent_size, kernel_init=nn.initializers.zeros)
        self.norm = nn.LayerNorm()
        self.offset_head = nn.Dense(2 * self.goals, kernel_init=nn.initializers.zeros)
        self.other_heads = nn.Dense(self.state_size + self.goals * (1 + self.shapes))

    def __call__(self, image: Array, state: Array, action: Array) -> Readout:
        """Predicts one step ahead, which touches every parameter."""
        return self.read(self.step(self.encode(image, state), action))

    def encode(
        self, image: UInt8[Array, "batch height width 3"], state: Float[Array, "batch state"]
    ) -> Latent:
        chex.assert_shape(state, (len(image), self.state_size))
        features = [self.image_encoder(image), self.state_encoder(state)]
        return self.fusion(jnp.concatenate(features, axis=-1))

    def step(self, latent: Latent, action: Float[Array, "batch action"]) -> Latent:
        """z′ = LayerNorm(z + f(z, a))."""
        hidden = nn.relu(self.from_latent(latent) + self.from_action(action))
        return self.norm(latent + self.to_change(hidden))

    def unroll(
        self, latent: Latent, actions: Float[Array, "batch horizon action"]
    ) -> Float[Array, "batch horizon latent"]:
        """The latent after each recorded action, for the loss."""

        def advance(model: WorldModel, latent: Latent, action: Array) -> tuple[Latent, Latent]:
            latent = model.step(latent, action)
            return latent, latent

        scan = nn.scan(advance, variable_broadcast="params", in_axes=1, out_axes=1)
        return scan(self, latent, actions)[1]

    def displacement(
        self,
        latent: Float[Array, " latent"],
        actions: Float[Array, "samples horizon action"],
        goal: Array,
    ) -> Float[Array, "samples horizon 2"]:
        """How far each sequence moves the robot: head(z₀) − head(zₖ), for one goal's offset."""
        model = LatentMotion(*self.unbind())
        belief, key = model.observe(None, (latent, goal)), jax.random.key(0)
        return model.rollout(belief, jnp.zeros(2), actions, key).next_state.swapaxes(0, 1)

    def offset(self, latent: Float[Array, "... latent"], goal: Array) -> Float[Array, "... 2"]:
        """One goal's part of `offsets`, in a fraction of the time."""
        head = self.offset_head.variables["params"]
        weights, bias = (
            jnp.asarray(head[name]).T.reshape(self.goals, 2, -1) for name in ("kernel", "bias")
        )
        return (latent[..., None, :] * weights[goal]).sum(-1) + bias[goal, :, 0]

    def offsets(self, latent: Float[Array, "... latent"]) -> Float[Array, "... goals 2"]:
        return self.offset_head(latent).reshape(*latent.shape[:-1], self.goals, 2)

    def read(self, latent: Float[Array, "... latent"]) -> Readout:
        state, per_goal = jnp.split(self.other_heads(latent), [self.state_size], axis=-1)
        per_goal = per_goal.reshape(*latent.shape[:-1], self.goals, 1 + self.shapes)
        return Readout(
            state=state,
            offset=self.offsets(latent),
            in_view_logit=per_goal[..., 0],
            shape_logits=per_goal[..., 1:],
        )


class LatentMotion(Dynamics):
    """The robot's displacement, read from the latent. It observes a latent and a goal's number."""

    network: WorldModel = struct.field(pytree_node=False)
    params: Any

    def observe(self, belief: None, observation: tuple[Array, Array]) -> tuple[Array, ...]:
        return *observation, self.network.bind(self.params).offset(*observation)

    def step(self, belief: Any, action: Array, key: Any) -> tuple[Any, Outputs]:
        (latent, goal, first_offset), network = belief, self.network.bind(self.params)
        latent = network.step(latent, action[:2])
        return (latent, goal, first_offset), Outputs(first_offset - network.offset(latent, goal))
