"""The drone source's own models."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from wm.latent.cloning import Labels, Policy, cloning_loss
from wm.latent.published import PublishedModel

KEY = jax.random.key(0)
FRAME = (jnp.zeros((1, 96, 128, 3), jnp.uint8), jnp.zeros((1, 11)))


def size(model, *inputs):
    return sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(model.init, KEY, *inputs)))


def test_the_models_have_the_published_sizes():
    model = PublishedModel(4, 2, 11, encoder="convolutions", dynamics_width=256)
    assert size(model, *FRAME, jnp.zeros((1, 2))) == 574_515
    assert size(Policy(), *FRAME, jnp.ones((1, 20))) == pytest.approx(480_901, rel=0.03)


def toy_problem(policy):
    """Four sentences in one scene, each with its own commands, Stop and offset."""
    inputs = (jnp.zeros((4, 16, 16, 3), jnp.uint8), jnp.ones((4, 3)), jnp.eye(4))
    rng = np.random.default_rng(0)
    labels = Labels(
        commands=rng.uniform(-0.9, 0.9, (4, policy.chunk, 2)),
        stop=np.array([True, False, False, True]),
        offset=rng.normal(size=(4, 2)),
    )

    def loss(params):
        return cloning_loss(policy.apply(params, *inputs), labels, 2.0)

    return jax.jit(policy.init)(KEY, *inputs), inputs, labels, loss


@pytest.mark.parametrize("policy", [Policy(), Policy(bins=32, chunk=2, selected=True)])
def test_a_policy_learns_its_labels_to_within_half_a_bin(policy):
    params, inputs, labels, loss = toy_problem(policy)
    adam = optax.adam(0.01)

    def step(carry, _):
        updates, state = adam.update(jax.grad(loss, has_aux=True)(carry[0])[0], carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    params = jax.lax.scan(step, (params, adam.init(params)), length=300)[0][0]
    predicted = jax.jit(policy.apply)(params, *inputs)
    np.testing.assert_allclose(predicted.commands, labels.commands, atol=1 / 32)
    np.testing.assert_array_equal(predicted.stop_logit > 0, labels.stop)


@pytest.mark.parametrize("position_labels", [False, True])
def test_true_positions_teach_the_policy_only_when_asked_to(position_labels):
    params, _, _, loss = toy_problem(Policy(position_labels=position_labels))
    gradient = jax.jit(jax.grad(lambda params: loss(params)[1]["offset"]))(params)["params"]
    taught = [name for name, own in gradient.items() if optax.tree.norm(own) > 0]
    assert (len(taught) > 2) == position_labels  # The offset head has two layers.
