"""f and h, with random weights: what holds here holds whatever they learn."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvi import effects, objective
from cvi.push_cascade import PushCascade
from wm.objects.pointnet import PointNet
from wm.objects.poses import Poses, Shapes
from wm.objects.push_dynamics import PushDynamics

KEY = jax.random.key(0)
PUSH = jnp.array([0.45, 0.0, 0.08, 0.03])


def state_of(seed, present=(True, True, False, True, False)):
    rng = np.random.default_rng(seed)
    centre, axis = 0.5 + 0.1 * rng.normal(size=(5, 2)) @ [1, 1j], np.exp(1j * rng.uniform(0, 7, 5))
    shapes = Shapes(
        features=rng.normal(size=(5, 8)),
        size_m=rng.uniform(0.02, 0.06, (5, 3)),
        outline_m=np.ones((5, 16)),
        present=np.array(present),
    )
    return jax.tree.map(
        jnp.asarray, (Poses(centre=centre, axis=axis, spread_m=np.zeros(5)), shapes)
    )


def random_params(model, *inputs, **options):
    rng, shapes = (
        np.random.default_rng(0),
        jax.eval_shape(lambda: model.init(KEY, *inputs, **options)),
    )
    return jax.tree.map(lambda leaf: jnp.asarray(0.15 * rng.normal(size=leaf.shape)), shapes)


@jax.jit
def f(state, anchor, push=PUSH):
    return PushDynamics().apply(random_params(PushDynamics(), *state, push), *state, push)


def h(structured):
    def subgoal(state, anchor):
        model = PushCascade(3, 0.6 + 0j, structured)
        params = random_params(
            model, state, jnp.tile(PUSH, (3, 1)), state[0], KEY, method=objective.sample_terms
        )
        effect = effects.Effect(
            anchor=anchor * structured, heading=jnp.exp(0.5j), style=jnp.ones(4)
        )
        return model.apply(params, state, effect, method="subgoal")

    return jax.jit(subgoal)


MODELS = pytest.mark.parametrize("model", [f, h(True), h(False)], ids=["f", "h", "plain h"])
ANCHOR = jnp.eye(5)[1]


def pick(tree, index):
    return jax.tree.map(lambda leaf: leaf[np.array(index)], tree)


def assert_close(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=2e-5), a, b)


@MODELS
@given(seed=st.integers(0, 1000), order=st.permutations(range(5)))
def test_shuffling_the_objects_shuffles_the_prediction(model, seed, order):
    state = state_of(seed)
    assert abs(model(state, ANCHOR).centre - state[0].centre).max() > 1e-3
    assert_close(model(*pick((state, ANCHOR), order)), pick(model(state, ANCHOR), order))


@MODELS
def test_absent_objects_stay_put_and_affect_no_other(model):
    state = state_of(0)
    assert_close(pick(model(state, ANCHOR), [0, 1, 3]), model(*pick((state, ANCHOR), [0, 1, 3])))
    assert_close(pick(model(state, ANCHOR), [2, 4]), pick(state[0], [2, 4]))


def test_f_is_the_same_wherever_the_scene_stands_and_whichever_way_it_faces():
    (poses, shapes), turn, shift = state_of(0), np.exp(2j), 0.3 - 0.1j

    def moved(poses):
        return poses.replace(centre=poses.centre * turn + shift, axis=poses.axis * turn)

    start, stroke = complex(*PUSH[:2]) * turn + shift, complex(*PUSH[2:]) * turn
    push = jnp.array([start.real, start.imag, stroke.real, stroke.imag])
    assert_close(f((moved(poses), shapes), ANCHOR, push), moved(f((poses, shapes), ANCHOR)))


def test_pointnet_features_stay_put_when_an_object_is_moved_and_its_points_shuffled():
    rng, present = np.random.default_rng(0), jnp.ones(1, bool)
    cloud = rng.uniform([-0.06, -0.02, 0.038], [0.06, 0.02, 0.04], (1, 256, 3))
    turn = np.array([[np.cos(0.7), np.sin(0.7), 0], [-np.sin(0.7), np.cos(0.7), 0], [0, 0, 1]])
    model = PointNet().bind(random_params(PointNet(), cloud, present))
    poses, shapes = model(jnp.asarray(cloud), present)
    other_poses, other_shapes = model(
        jnp.asarray(rng.permutation(cloud, axis=1) @ turn + [0.5, 0.2, 0]), present
    )
    assert_close(shapes, other_shapes)
    assert_close(other_poses.centre, poses.centre * np.exp(0.7j) + 0.5 + 0.2j)
