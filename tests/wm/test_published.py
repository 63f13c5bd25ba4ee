"""The source's loss, against its formula worked out step by step."""

import jax
import numpy as np
import pytest

from wm.latent.published import PublishedModel, published_loss
from wm.latent.unrolled_loss import Batch

RNG = np.random.default_rng(0)


def test_the_loss_is_the_discounted_sum_of_squared_errors():
    model = PublishedModel(
        2, 2, 3, latent_size=4, encoder_width=4, dynamics_width=4, state_std=(2.0,)
    )
    images = RNG.integers(0, 255, (2, 3, 96, 16, 3), np.uint8)
    present = np.tile([True, False], (3, 3, 1))
    batch = Batch(
        image=images[0],
        later_image=images[1],
        later_tick=np.full(3, 2),
        action=RNG.normal(size=(3, 2, 2)),
        state=RNG.normal(size=(3, 3, 3)),
        offset=RNG.normal(size=(3, 3, 2, 2)),
        present=present,
        in_view=present,
        shape=0 * present,
    )
    batch = jax.device_put(batch)
    inputs = batch.image, batch.state[:, 0], batch.action[:, 0]
    shapes = jax.eval_shape(model.init, jax.random.key(0), *inputs)
    params = jax.tree.map(lambda leaf: 0.3 * RNG.normal(size=leaf.shape), shapes)

    @jax.jit
    def both(params):
        bound = model.bind(params)
        latents = [bound.encode(*inputs[:2])]
        for tick in range(2):
            latents.append(bound.step(latents[-1], batch.action[:, tick]))
        gap = latents[2] - bound.encode(batch.later_image, batch.state[:, 2])
        return published_loss(bound, batch, 0.0), list(map(bound.read, latents)), gap

    (total, terms), readouts, gap = jax.device_get(both(params))
    expected = {
        "offset": 0,
        "state": 0,
        "displacement": 0,
        "latent": (0.9 + 0.81) * np.mean(gap**2),
    }
    for tick, read in enumerate(readouts):
        expected["offset"] += 0.9**tick * np.mean(
            ((read.offset - batch.offset[:, tick])[:, 0] / 3) ** 2
        )
        expected["state"] += 0.9**tick * np.mean(((read.state - batch.state[:, tick]) / 2) ** 2)
    expected = jax.tree.map(float, expected)
    assert jax.tree.map(float, terms) == pytest.approx(expected, rel=1e-4)
    assert total == pytest.approx(sum(expected.values()), rel=1e-4)
