import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.drone import camera, labels, policies, scenes, sentences, task
from envs.protocol import SPLITS, split_key

SCENE = scenes.Scene(
    start_xy=np.array([-3, 0], np.float32),
    pillar_xy=np.array([[2, 0], [1, 1.5]], np.float32),
    colour=np.array([0, 1]),
    shape=np.array([1, 0]),
)
GOAL = (1.05, 0)
OTHER_GOAL = np.array([1, 1.5]) - (0.75 + 0.2 * 2**0.5) * np.array([4, 1.5]) / np.hypot(4, 1.5)
STOP = (0, 0, 1)
ENV = task.DroneEnv(
    task.Mission(scene=SCENE, target=np.int32(0), sentence=sentences.bag_of_words(["red"]))
)

step = jax.jit(ENV.step)
missions = jax.jit(jax.vmap(task.draw_mission, (None, 0)))


def ending(xy, actions, speed=0.0):
    """The outcome, step count and last status from `xy`. The last action repeats."""
    state = jax.jit(ENV.reset)(ENV.init(1), np.array([True]), np.array([0]), jax.random.key(0))
    shift = jnp.array([xy[0] + 3, xy[1], 0])
    flight = state.flight.replace(
        qpos=state.flight.qpos.at[0, :3].add(shift),
        qvel=state.flight.qvel.at[0, 1].set(speed),
        setpoint=state.flight.setpoint + shift,
    )
    state = state.replace(flight=flight)
    for tick in range(200):
        state, status = step(state, np.array([actions[min(tick, len(actions) - 1)]], np.float32))
        if status.terminated[0] or status.truncated[0]:
            return task.OUTCOMES[status.outcome[0]], tick + 1, status
    raise AssertionError("The episode never ended.")


@pytest.mark.parametrize(
    ("xy", "actions", "speed", "outcome", "steps"),
    [
        (GOAL, [STOP], 0, "success", 8),
        ((1.05, 0.3), [STOP], 0, "success", 8),
        (GOAL, [STOP, STOP, (0, 0, 0), STOP], 0, "success", 11),
        (GOAL, [STOP, STOP, STOP, (0.5, 0, 0)], 0, "success", 8),
        (GOAL, [STOP], 1.5, "stop_not_settled", 8),
        ((1.05, -0.5), [STOP], 0, "stop_elsewhere", 8),
        (OTHER_GOAL, [STOP], 0, "wrong_target", 8),
        (GOAL, [(0.5, 0, 0)], 0, "collision", 7),
        ((-3, 0), [(-0.5, 0, 0)], 0, "out_of_bounds", 10),
        (GOAL, [(0, 0, 0)], 0, "timeout", 150),
        (GOAL, [(np.nan, 0, 0)], 0, "invalid_action", 1),
        (GOAL, [STOP], np.inf, "sim_error", 1),
    ],
)
def test_each_outcome(xy, actions, speed, outcome, steps):
    name, taken, status = ending(xy, actions, speed)
    assert (name, taken) == (outcome, steps)
    assert status.truncated[0] == (outcome == "timeout") != status.terminated[0]
    assert status.reward[0] == (outcome == "success")


def test_drawn_scenes_keep_every_rule():
    scene = jax.device_get(missions(jax.random.key(0), np.arange(0, 1000, 2))[0].scene)
    start, pillars = scene.start_xy[:, None], scene.pillar_xy
    radius = np.where(scene.shape == 0, 0.2 * np.sqrt(2), 0.2)
    bearing = np.arctan2(*(pillars - start).T[::-1]).T
    goals = pillars - (radius + 0.75)[..., None] * np.stack([np.cos(bearing), np.sin(bearing)], -1)
    np.testing.assert_allclose(jax.vmap(scenes.hover_points)(scene), goals, atol=1e-5)
    assert (start[..., 0] == -3).all() and 0.49 < np.abs(start[..., 1]).max() <= 0.5
    assert (np.abs(pillars - [2, 0]) <= [1, 1.6]).all() and np.abs(bearing).max() <= np.radians(
        22.001
    )
    assert 1.5 <= np.linalg.norm(goals[:, 0] - goals[:, 1], axis=-1).min() < 1.52
    paths = np.linspace(np.broadcast_to(start, goals.shape), goals, 200)
    assert (np.linalg.norm(paths - pillars[:, ::-1], axis=-1) - radius[:, ::-1]).min() >= 0.35
    assert (np.linalg.norm(goals - pillars[:, ::-1], axis=-1) - radius[:, ::-1]).min() >= 0.5
    assert len({tuple(pair) for pair in scene.colour}) == 12
    assert (scene.colour[:, 0] != scene.colour[:, 1]).all()


def test_a_pair_shares_its_scene_and_noise_and_names_each_pillar():
    mission, noise = missions(jax.random.key(0), np.arange(40))
    first, second = (
        jax.tree.map(lambda x, i=i: x[i::2], (mission.scene, jax.random.key_data(noise)))
        for i in (0, 1)
    )
    chex.assert_trees_all_equal(first, second)
    for episode, words in enumerate(np.asarray(mission.sentence)):
        named = set(np.array(sentences.VOCABULARY)[words > 0]) & {*scenes.COLOURS, *scenes.SHAPES}
        pillar = (episode, episode % 2)
        assert named == {
            scenes.COLOURS[mission.scene.colour[pillar]],
            scenes.SHAPES[mission.scene.shape[pillar]],
        }


def test_splits_and_seeds_share_no_scene():
    keys = [split_key(split, seed) for split in SPLITS for seed in (0, 1)]
    xy = np.concatenate([missions(key, np.arange(0, 80, 2))[0].scene.pillar_xy for key in keys])
    assert len(np.unique(xy, axis=0)) == len(xy)


def test_the_camera_sees_a_pillar_where_a_pinhole_would():
    image = np.asarray(jax.jit(camera.view)(SCENE, jnp.array([-1, 0.5, 1.0]))).astype(int)
    red = image[..., 0] > 3 * image[..., 2] + 20
    focal, pitch = 48 / np.tan(np.radians(23.5)), np.radians(20)
    horizon = int(48 - focal * np.tan(pitch))
    assert image.shape == (96, 128, 3)
    assert np.flatnonzero(red[horizon]).mean() == pytest.approx(
        63.5 + focal * 0.5 / (3 * np.cos(pitch)), abs=1
    )
    assert np.flatnonzero(red.any(1)).max() == pytest.approx(
        47.5 + focal * np.tan(np.arctan(1 / 2.8) - pitch), abs=1
    )


def test_labels_tell_seen_from_present_from_absent():
    near = jax.jit(labels.label)(SCENE, jnp.array([1.0, 0, 1]))
    assert near.present.tolist() == [True, True, False, False]
    assert near.in_view.tolist() == [True, False, False, False]
    np.testing.assert_allclose(near.offset[:2], [[0.05, 0], OTHER_GOAL - [1, 0]], atol=1e-5)


def test_restaging_keeps_a_paths_shape_and_altitude():
    path = np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)
    _, moved = jax.jit(labels.restage)(path, jax.random.key(0))
    np.testing.assert_allclose(np.diff(moved, axis=0), np.diff(path, axis=0), atol=1e-5)
    np.testing.assert_array_equal(moved[:, 2], path[:, 2])


def test_random_commands_fill_the_disc_evenly():
    commands = jax.vmap(policies.random_command)(jax.random.split(jax.random.key(0), 4000))
    assert np.linalg.norm(commands, axis=-1).max() <= 0.5
    np.testing.assert_allclose(np.cov(commands.T), np.eye(2) * 0.5**2 / 4, atol=0.004)


def test_only_the_floors_tint_tells_apart_places_two_tiles_apart():
    scene = scenes.sample(jax.random.key(0))
    view = jax.jit(camera.view, static_argnums=2)
    for tinted in (True, False):
        near_floor = [view(scene, np.array([-3.1, y, 1.0]), tinted)[-4:] for y in (-0.4, 0.6)]
        assert (np.mean(near_floor[0] != near_floor[1]) > 0.3) == tinted
