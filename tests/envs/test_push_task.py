import itertools

import jax
import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from configs import push
from envs.push import layouts, objects, rules, scenes, task
from envs.push.simulator import mujoco_model

LAYOUTS = tuple(
    layouts.parse(name, text)
    for name in layouts.TASKS
    for text in push.get_config().env.layouts[name]
)
FIRST = {"clearing": 0, "insertion": 3, "crossing": 5}
ENVS = {name: task.PushEnv(LAYOUTS, name, kinds="all") for name in layouts.TASKS}
KEY = jax.random.key(0)
AWAY = (0.9, 0.6)


def tile(i, j, dx=0.0, dy=0.0):
    return 0.295 + 0.15 * i + dx, -0.485 + 0.15 * j + dy


def placed(*xy):
    """The mug, then cubes."""
    return scenes.upright(
        [0] + [10] * (len(xy) - 1), [1.0] * len(xy), [[*point, 0] for point in xy]
    )


@pytest.mark.parametrize(
    ("name", "xy", "outcome"),
    [
        ("clearing", [tile(3, 3), AWAY], "success"),
        ("clearing", [tile(3, 3), tile(1, 3)], "timeout"),
        ("clearing", [tile(2, 3, dx=0.093)], "timeout"),
        ("clearing", [tile(2, 3, dx=0.0945)], "success"),
        ("clearing", [tile(2, 2, dy=-0.093)], "timeout"),
        ("clearing", [tile(3, 3), (0.9, 0.661)], "off_table"),
        ("insertion", [tile(2, 1, dy=0.074), AWAY], "success"),
        ("insertion", [tile(2, 1, dy=0.076), AWAY], "timeout"),
        ("insertion", [AWAY, tile(2, 1)], "timeout"),
        ("insertion", [tile(2, 1, dx=0.076)], "on_region"),
        ("insertion", [tile(2, 1), tile(4, 0)], "on_region"),
        ("insertion", [(0.219, 0)], "off_table"),
        ("crossing", [tile(1, 2), AWAY], "success"),
        ("crossing", [tile(2, 4, dx=0.112), AWAY], "timeout"),
        ("crossing", [tile(2, 4, dx=0.113)], "off_bridge"),
        ("crossing", [tile(2, 3, dx=-0.113, dy=0.01)], "off_bridge"),
        ("crossing", [tile(1, 2), (0.981, 0)], "off_table"),
    ],
)
def test_each_rule_on_hand_placed_scenes(name, xy, outcome):
    """`timeout` is the outcome of an episode that nothing else has ended."""
    assert task.OUTCOMES[ENVS[name].judge(placed(*xy), FIRST[name])] == outcome


@given(st.integers(0, 2**32 - 1), st.integers(5, 7))
def test_the_bridges_map_agrees_with_its_tiles(seed, index):
    xy = np.random.default_rng(seed).uniform((0.22, -0.56), (0.98, 0.66), (200, 1, 2))
    on_bridge = (abs(xy - [tile(*ij) for ij in LAYOUTS[index].region]).max(-1) < 0.1125).any(-1)
    np.testing.assert_array_equal(
        rules.clearance_m(ENVS["crossing"].rules, index, xy)[:, 0] > 0, on_bridge
    )


def stepped(env, scene, pushes, times=1):
    state = env.reset(env.init(1), [True], [0], KEY)
    state.simulator.load({0: scene})
    state.start_xy[0] = scene.xy
    for _ in range(times):
        state, status = env.step(state, np.array([pushes]))
    return state, jax.tree.map(lambda leaf: leaf[0], status)


@pytest.mark.parametrize("dense", [False, True])
def test_each_push_is_judged_and_paid_for(dense):
    x, y = tile(2, 2)
    pushes = [task.NO_PUSH, (x, y + 0.06, 0, -0.5), (x, y - 0.03, 0, -0.1)]
    state, status = stepped(task.PushEnv(LAYOUTS, "insertion", dense), placed((x, y)), pushes)
    end = state.simulator.scene.xy[0, 0]
    assert end[1] == pytest.approx(y - 0.094, abs=0.01)  # The stroke was cut to 0.1 m.
    assert (task.OUTCOMES[status.outcome], status.steps, status.terminated) == ("success", 2, True)
    assert status.reward == pytest.approx(
        98 + dense * (0.15 - np.linalg.norm(end - tile(2, 1))), abs=1e-6
    )


def test_the_first_object_to_move_is_remembered():
    (x, y), (other_x, other_y) = tile(2, 3), tile(1, 5)
    pushes = [task.NO_PUSH, (other_x, other_y - 0.06, 0, 0.08), (x, y + 0.06, 0, -0.08)]
    scene = placed((x, y), (other_x, other_y))
    state, status = stepped(ENVS["insertion"], scene, pushes)
    assert state.simulator.scene.xy[0, 0, 1] < y - 0.05 and status.metrics["first_moved"] == 1
    assert stepped(ENVS["insertion"], scene, 3 * [task.NO_PUSH])[1].metrics["first_moved"] == -1


def test_the_dense_reward_charges_for_going_deeper_into_the_region():
    x, y = tile(2, 3, dx=0.07)
    state, status = stepped(
        ENVS["clearing"], placed((x, y)), [(x + 0.075, y, -0.04, 0), task.NO_PUSH, task.NO_PUSH]
    )
    assert status.reward == pytest.approx(-3 + state.simulator.scene.xy[0, 0, 0] - x, abs=0.005)
    assert status.reward < -3.015


def test_idle_pushes_run_out_the_clock_and_bad_ones_end_the_episode():
    _, status = stepped(ENVS["crossing"], placed(tile(2, 5)), 3 * [task.NO_PUSH], times=20)
    assert (status.steps, status.truncated, status.terminated, status.reward) == (
        60,
        True,
        False,
        -3,
    )
    _, status = stepped(ENVS["crossing"], placed(tile(2, 5)), 3 * [(np.nan, 0, 0, 0)])
    assert (task.OUTCOMES[status.outcome], status.reward) == ("invalid_action", -101)


@pytest.mark.parametrize("name", layouts.TASKS)
def test_drawn_scenes_keep_every_rule(name):
    for episode in range(12):
        scene, index, _ = ENVS[name].draw(KEY, episode)
        layout = LAYOUTS[index]
        assert index == FIRST[name] + episode % (2 if name == "insertion" else 3)
        assert (
            scene.kind[0] == 0 and len(set(scene.kind)) == 5 and (abs(scene.scale - 1) <= 0.2).all()
        )
        tiles = [tuple(ij) for ij in ((scene.xy - (0.22, -0.56)) // 0.15).astype(int).tolist()]
        assert tiles[0] in layout.target and set(tiles[1:]) <= set(layout.others)
        assert (scene.xy >= (0.26, -0.52)).all() and (scene.xy <= (0.94, 0.62)).all()
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(scene.xy, 2)) >= 0.15
        model = mujoco_model(scene)
        data = mujoco.MjData(model)
        data.qpos[7:] = scene.pose.ravel()
        mujoco.mj_kinematics(model, data)
        for a, b in itertools.combinations(np.flatnonzero(model.geom_conaffinity == 3), 2):
            if model.geom_bodyid[a] != model.geom_bodyid[b]:
                assert mujoco.mj_geomDistance(model, data, a, b, 0.1, None) >= 0.005


def test_held_out_kinds_never_stand_in_a_seen_scene():
    names = np.array(list(objects.KINDS))
    drawn = {
        group: {
            name
            for e in range(20)
            for name in names[
                task.PushEnv(LAYOUTS, "crossing", kinds=group).draw(KEY, e)[0].kind[1:]
            ]
        }
        for group in ("seen", "held_out")
    }
    assert drawn["held_out"] == set(objects.HELD_OUT) == set(names[1:]) - drawn["seen"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("region 5:1; goal 2:1; target 2:3; others 1:3", "5:1 is off the table"),
        ("region 1:18; goal 2:1; target 2:3; others 1:3", "1:8 is off the table"),
        ("region 1:1; target 2:3; others 1:3", "needs tiles for 'goal'"),
        ("region 1:1; goal 2:12; target 2:3; others 1:3", "one tile"),
        ("region 1:1; goal 1:1; target 2:3; others 1:3", "lies on the region"),
        ("region (1,1)", "not a group of tiles"),
        ("bridge 1:1", "not 'bridge'"),
        ("region 1:1; goal 2:1; target 2:3; others 1:3", "no room for 5 objects"),
        ("region 1:1; goal 2:1; target 2:1; others 3:34567 4:34567", "starts solved or failed"),
    ],
)
def test_a_bad_layout_is_refused_with_the_reason(text, reason):
    with pytest.raises(layouts.LayoutError, match=reason):
        task.PushEnv((layouts.parse("insertion", text),), "insertion").draw(KEY, 0)
