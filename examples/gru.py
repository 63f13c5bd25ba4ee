"""A model with memory: a GRU that learns from sequences. Copy this file, and change it.

cwm-train --config=gym --config.model.name=gru.py:recipe --config.model.options.hidden=48
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from wm.dynamics import Dynamics, Outputs
from wm.recipe import Batch, Recipe, Scales


def recipe(hidden: int = 32, length: int = 16) -> Recipe:
    class Network(nn.Module):
        targets: int

        @nn.compact
        def __call__(self, memory: Array, features: Array) -> tuple[Array, Array]:
            memory, _ = nn.GRUCell(hidden)(memory, features)
            mixed = nn.silu(nn.Dense(hidden)(jnp.concatenate([memory, features])))
            return memory, nn.Dense(self.targets)(mixed)

    class Gru(Dynamics):
        """Its belief is the GRU's memory, and the state that it last saw or predicted."""

        params: dict
        scales: Scales

        def predict(self, memory: Array, features: Array) -> tuple[Array, Array]:
            return Network(self.scales.target_size).apply(self.params, memory, features)

        def init(self) -> tuple:
            return jnp.zeros(hidden), jnp.zeros(self.scales.sizes.state)

        def observe(self, belief: tuple, observation: Array) -> tuple:
            return belief[0], observation

        def step(self, belief: tuple, action: Array, key: Array) -> tuple[tuple, Outputs]:
            memory, state = belief
            memory, targets = self.predict(memory, self.scales.features(state, action))
            outputs = self.scales.outputs(state, targets)
            return (memory, outputs.state), outputs

    def init(key: Array, scales: Scales) -> dict:
        features = jnp.zeros(scales.feature_size)
        return Network(scales.target_size).init(key, jnp.zeros(hidden), features)

    def loss(model: Gru, batch: Batch, key: Array) -> Array:
        def read(features: Array) -> Array:
            return jax.lax.scan(model.predict, jnp.zeros(hidden), features)[1]

        # A sequence's first steps cannot be known from an empty memory. Huber's loss forgives them.
        errors = optax.huber_loss(jax.vmap(read)(batch.features), batch.targets, delta=0.1)
        return errors.mean(where=batch.mask)

    return Recipe(init, loss, Gru, length)
