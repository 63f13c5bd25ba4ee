import jax
import jax.numpy as jnp
import numpy as np
import pytest

from wm.latent import encoders, unrolled_loss
from wm.latent.world_model import Readout, WorldModel

RNG = np.random.default_rng(0)


def test_patches_hold_the_pixels_of_their_block():
    image = RNG.normal(size=(2, 6, 8, 3))
    np.testing.assert_array_equal(
        encoders.patches(image, 3, 2)[1, 1, 2], image[1, 3:6, 4:6].ravel()
    )


def test_displacement_is_the_fall_in_offset_over_single_steps():
    model = WorldModel(goals=3, shapes=2, state_size=4, latent_size=8)
    inputs = (jnp.zeros((1, 96, 16, 3), jnp.uint8), jnp.zeros((1, 4)), jnp.zeros((1, 2)))
    shapes = jax.eval_shape(model.init, jax.random.key(0), *inputs)
    model = model.bind(jax.tree.map(lambda leaf: 0.3 * RNG.normal(size=leaf.shape), shapes))
    start, actions = jnp.asarray(RNG.normal(size=8)), jnp.asarray(RNG.normal(size=(5, 3, 2)))
    moved, latent = model.displacement(start, actions, 1), jnp.tile(start, (5, 1))
    for tick in range(3):
        latent = model.step(latent, actions[:, tick])
        expected = model.read(start).offset[1] - model.read(latent).offset[:, 1]
        np.testing.assert_allclose(moved[:, tick], expected, atol=1e-5)


def scored(error, in_view):
    """One stretch of one action, with a goal 2 m away and an absent one."""
    offset = np.array([[[[2.0, 0], [0, 0]]] * 2])
    zeros = np.zeros((1, 2, 2), np.float32)
    batch = unrolled_loss.Batch(
        image=None,
        later_image=None,
        later_tick=None,
        action=None,
        state=zeros,
        offset=offset,
        present=np.array([[[True, False]] * 2]),
        in_view=np.array([[[seen, False] for seen in in_view]]),
        shape=zeros.astype(int),
    )
    wrong = offset + np.array([[[tick_error, [50, 50]] for tick_error in error]])
    return Readout(
        state=zeros, offset=wrong, in_view_logit=zeros, shape_logits=np.zeros((1, 2, 2, 2))
    ), batch


@pytest.mark.parametrize(
    ("in_view", "expected"),
    [((True, True), (0.5, 1.0)), ((True, False), (0.5, 0)), ((False, True), (0, 0))],
)
def test_offset_loss_is_a_distance_over_goals_that_stayed_in_view(in_view, expected):
    losses = unrolled_loss.head_losses(*scored([(0.3, 0.4), (0, 1)], in_view))
    np.testing.assert_allclose(losses["offset"], expected, atol=1e-3)


def test_displacement_loss_forgives_a_constant_perception_error():
    assert unrolled_loss.displacement_loss(*scored([(1, 1), (1, 1)], (True, True)))[1] < 2e-3
    assert unrolled_loss.displacement_loss(*scored([(1, 1), (1.3, 1.4)], (True, True)))[
        1
    ] == pytest.approx(0.5, abs=1e-3)
