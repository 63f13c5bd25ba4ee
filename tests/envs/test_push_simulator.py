import jax
import mujoco
import numpy as np
import pytest

from envs import render
from envs.push import arm, camera, objects, scenes
from envs.push.simulator import Simulator, mujoco_model

KIND = {name: index for index, name in enumerate(objects.KINDS)}
CROWD = scenes.upright(
    [KIND[name] for name in ("mug", "banana", "sugar_box", "coffee_can", "sponge")],
    [1.0, 1.1, 0.9, 1.2, 0.8],
    [[0.5, 0, 0.3], [0.5, 0.3, 1.0], [0.8, -0.3, 2.0], [0.3, -0.4, 0], [0.8, 0.4, -1.0]],
)
photograph = jax.jit(camera.clouds)


def loaded(*each):
    simulator = Simulator(len(each))
    simulator.load(dict(enumerate(each)))
    return simulator


def test_the_tool_follows_the_commanded_line_within_3_mm():
    rng = np.random.default_rng(0)
    heading = rng.uniform(0, 2 * np.pi, 150)
    pushes = np.c_[
        rng.uniform(arm.START_LOW_M, arm.START_HIGH_M, (150, 2)),
        0.1 * np.cos(heading),
        0.1 * np.sin(heading),
    ]
    extremes = [
        [0.2501, -0.05, 0, 0.1],
        [0.2501, 0, 0.1, 0],
        [0.95, 0.48, -0.09, -0.04],
        [0.9, 0.42, 0.06, 0.04],
    ]
    pushes = np.r_[pushes[arm.in_reach(pushes)], extremes]
    assert len(pushes) > 100 and arm.in_reach(pushes).all()
    empty = scenes.upright([0], [0], np.zeros(3))
    paths = loaded(*len(pushes) * [empty]).push(np.arange(len(pushes)), pushes)
    model = mujoco_model(empty)
    data, low, high = mujoco.MjData(model), *model.jnt_range[:7].T
    assert ((paths[..., :7] > low) & (paths[..., :7] < high)).all()
    for push, path in zip(pushes, paths, strict=True):
        for step in (9, 19, 29, 39, 49, 69):
            data.qpos = path[step]
            mujoco.mj_kinematics(model, data)
            phase = min((step + 1) / 60, 1)
            wanted = [*(push[:2] + (3 * phase**2 - 2 * phase**3) * push[2:]), 0.015]
            assert np.linalg.norm(data.site("tip").xpos - wanted) < 0.003
            assert data.site("tip").xmat[8] < -0.9999


def test_untouched_objects_stay_put():
    simulator = loaded(CROWD)
    for _ in range(20):
        simulator.push(np.array([0]), np.array([[0.4, 0, 0.1, 0]]))
    moved = np.linalg.norm(simulator.scene.xy[0] - CROWD.xy, axis=-1)
    assert moved[0] > 0.04 and moved[1:].max() < 1e-4
    np.testing.assert_allclose(
        scenes.yaw_of(simulator.scene.pose[0])[1:], scenes.yaw_of(CROWD.pose)[1:], atol=1e-3
    )


@pytest.mark.parametrize("name", KIND)
def test_a_square_push_carries_even_the_smallest_of_each_kind_along(name):
    behind = objects.extent(KIND[name], np.asarray(0.8), np.asarray(np.pi))
    scene = scenes.upright([KIND[name]], [0.8], [0.5, 0, 0])
    simulator = loaded(scene)
    simulator.push(np.array([0]), np.array([[0.5 - behind - arm.ROD_RADIUS_M - 0.01, 0, 0.05, 0]]))
    assert simulator.scene.xy[0, 0, 0] == pytest.approx(0.54, abs=0.012)
    assert mujoco_model(scene).body_mass[-5] == pytest.approx(
        objects.KINDS[name].mass_g / 1000, rel=1e-4
    )


@pytest.mark.parametrize(
    ("push", "possible"),
    [
        ((0.44, 0, 0.1, 0), True),
        ((0.45, 0, 0.1, 0), False),  # The rod would start in the mug's wall.
        ((0.8, 0.4, 0.05, 0), False),  # On the sponge.
        ((0.19, 0.3, 0.1, 0), False),
        ((0.245, -0.05, 0, 0.1), False),  # Both ends are in the ring, but not the middle.
        ((0.95, 0.4, 0.05, 0.05), False),
    ],
)
def test_which_pushes_can_be_made(push, possible):
    assert loaded(CROWD).can_push(np.array([push]))[0] == possible


def test_clouds_are_pixels_of_the_right_object_at_mj_rays_depth():
    model = mujoco_model(CROWD)
    data, hit, eye = mujoco.MjData(model), np.zeros(1, np.int32), np.array(camera.POSITION_M)
    data.qpos = np.append(arm.inverse_kinematics(np.array([-0.2, -0.5])), CROWD.pose)
    mujoco.mj_kinematics(model, data)
    clouds = jax.device_get(photograph(CROWD, jax.random.key(0)))
    assert clouds.points.shape == (5, 256, 3) and clouds.seen.all()
    errors, bodies = [], []
    for point in clouds.points.reshape(-1, 3):
        depth = eye[2] - point[2]
        errors.append(
            depth - mujoco.mj_ray(model, data, eye, (point - eye) / depth, None, 1, -1, hit)
        )
        bodies.append(model.geom_bodyid[hit[0]] - model.nbody + 5)
    right = np.array(bodies) == np.arange(5).repeat(256)
    assert right.mean() > 0.995
    assert np.std(np.array(errors)[right]) == pytest.approx(camera.DEPTH_NOISE_M, rel=0.1)


def test_clouds_cover_each_object_as_the_full_image_does():
    frame = jax.jit(lambda scene: render.render(camera.geoms(scene), camera.overhead()))(CROWD)
    rows, columns = camera.overhead().project(photograph(CROWD, jax.random.key(0)).points)
    for index in range(5):
        pixels = np.argwhere(frame.geom_id // objects.PARTS == index) + 0.5
        sampled = np.stack([rows[index], columns[index]], axis=-1)
        np.testing.assert_allclose(sampled.mean(0), pixels.mean(0), atol=0.7)
        np.testing.assert_allclose(sampled.std(0), pixels.std(0), atol=0.7)


def test_a_hidden_or_absent_object_is_not_seen_and_has_no_nan():
    under_a_can = scenes.upright(
        [KIND["coffee_can"], KIND["rubiks_cube"]], [1.2, 0.8], [[0.6, 0, 0], [0.6, 0, 0]]
    )
    clouds = photograph(under_a_can, jax.random.key(0))
    assert clouds.seen.tolist() == [True, False, False, False, False]
    assert not np.any(clouds.points[1:])
