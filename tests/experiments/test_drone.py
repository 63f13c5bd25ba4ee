import collections
import json
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from envs.drone import airframe, policies, recordings, scenes, sentences, task
from envs.protocol import split_key
from experiments import systems
from experiments.harness import config, metrics, runner
from experiments.harness.errors import UserError
from experiments.harness.robot import DemoRequest
from experiments.systems.drone import agents, data, demo, scoring, training

KEY = split_key("val", 0)
SCENE = "red box 2.0 1.0; blue cylinder 2.5 -0.8"

pytestmark = pytest.mark.xdist_group("drone")


@pytest.fixture(scope="module")
def small(drone):
    """The folder, config and parameters of the shared run."""
    return drone.trained, *drone.load()[1:]


@pytest.fixture
def actions(on_host):
    """Gives the actions of four flights."""
    return lambda env, agent: [
        ticks.decision.action for _, ticks in runner.record(on_host(env), agent, KEY, range(4), 4)
    ]


def test_a_small_model_learns_to_see_predict_and_fly(small, on_host):
    folder, cfg, params = small
    losses = [row["loss"] for row in metrics.read(folder) if row["stage"] == "world_model"]
    assert losses[-1] < 0.25 * losses[0]
    summary = json.loads((folder / "eval/val/summary.json").read_text())
    assert summary["perception"][0]["median error, in view (m)"] < 0.15  # Within 1 m.
    ratios = [row["predicted / true"] for row in summary["direction_probe"]]
    np.testing.assert_allclose(ratios, [1, 1, 1, 1], atol=0.2)
    flown = pd.read_csv(folder / "eval/val/episodes.csv").groupby("agent")["success"].sum()
    assert flown["latent"] >= 17 and flown["integrator"] >= 17
    for name in ("oracle", "expert"):
        played = runner.play(
            on_host(task.DroneEnv()), agents.make(name, cfg, params), KEY, range(20), slots=4
        )
        assert sum(episode.row["success"] for episode in played) >= 17, name


@pytest.mark.parametrize("name", ["integrator", "latent"])
def test_the_sentence_reaches_the_motors_only_through_the_selected_colour(small, actions, name):
    _, cfg, params = small
    scene = demo.parse_scene(SCENE)

    def flown(words, params=params):
        mission = task.Mission(
            scene=scene, target=np.int32(0), sentence=sentences.bag_of_words(words.split())
        )
        return actions(task.DroneEnv(mission), agents.make(name, cfg, params))

    red, blue = flown("go to the red box"), flown("go to the blue box")
    chex.assert_trees_all_equal(red, flown("hover in front of the red cylinder"))
    assert red[0][:10, 1].mean() > 0 > blue[0][:10, 1].mean()
    # A selector that hears red as blue and blue as red swaps the flights exactly.
    swapped = jax.tree.map(
        lambda w: w[:, [1, 0, 2, 3]] if w.shape[1] == 4 else w, params["selector"]
    )
    chex.assert_trees_all_equal(red, flown("go to the blue box", params | {"selector": swapped}))


class Relabelled(task.DroneEnv):
    """Once a flight has begun, the other pillar becomes its true target. The sentence stays."""

    def reset(self, state, chosen, episodes, key):
        state = super().reset(state, chosen, episodes, key)
        target = jnp.where(chosen, 1 - state.mission.target, state.mission.target)
        return state.replace(mission=state.mission.replace(target=target))


@pytest.mark.parametrize(
    ("name", "reads_truth"), [("integrator", False), ("latent", False), ("oracle", True)]
)
def test_corrupting_ground_truth_changes_no_learned_agents_action(
    small, actions, name, reads_truth
):
    """The state itself is corrupted, so a leak through `observe` would show too."""
    agent = agents.make(name, *small[1:])
    honest, lied_to = (
        np.stack([flight[:10] for flight in actions(env, agent)])
        for env in (task.DroneEnv(), Relabelled())
    )
    assert np.array_equal(honest, lied_to) != reads_truth


def test_an_agent_with_no_finite_plan_hovers_and_the_row_counts_it(small, on_host):
    agent = agents.make("oracle", *small[1:])
    settings = agent.controller.settings.replace(terminal_weight=float("nan"))
    agent = agent.replace(controller=agent.controller.replace(settings=settings))
    ((row, ticks),) = runner.record(on_host(task.DroneEnv()), agent, KEY, [0], slots=4)
    assert (row["outcome"], row["planner_failures"]) == ("timeout", 150)
    assert not ticks.decision.action.any()


class Diverging(task.DroneEnv):
    """Blows up the second flight of every pair."""

    def step(self, state, action):
        kick = jnp.where((state.mission.target == 1) & (state.tick == 5), jnp.inf, 0)
        return super().step(
            state.replace(flight=state.flight.replace(qvel=state.flight.qvel + kick[:, None])),
            action,
        )


def test_diverged_flights_never_enter_the_data(monkeypatch):
    monkeypatch.setattr(task, "DroneEnv", Diverging)
    flights = data.explore(KEY, range(100))
    assert set(flights["flight"]) == set(range(0, 100, 2))
    assert set(flights["kind"]) == {0, 1, 2, 3}
    starts = recordings.stretch_starts(flights, 8)
    moved = flights["position"][starts + 8, :2] - flights["position"][starts, :2]
    commanded = airframe.TICK_S * flights["command"][starts[:, None] + np.arange(8)].sum(1)
    assert np.abs(moved - commanded).max() < 0.3  # No stretch spans two flights.


def test_each_jitted_function_compiles_once(drone, small):
    compiled = collections.Counter(re.findall(r"Compiling jit\((\w+)\)", drone.log.read_text()))
    stages, pilots = 2, 3  # The pilots are the explorer, `latent` and `integrator`.
    expected = {
        "_initial_state": stages,
        "_train_step": stages,
        "_empty_slots": pilots - 1,  # The last two have the same memory.
        "_whole_ticks": pilots,
    }
    expected |= dict.fromkeys(["_look", "_hold", "view", "_imagined_paths", "hover_points"], 1)
    assert {name: compiled[name] for name in expected} == expected


def test_pair_columns_worked_by_hand():
    rows = pd.DataFrame(
        {
            "episode": range(9),
            "success": [1, 1, 1, 0, 0, 0, 0, 0, 1],
            "nearest_own_target": [1, 1, 1, 1, 0, 0, 0, 1, 1],
            "goal_reached": 1,
            "final_distance_m": range(9),
        }
    )
    columns = scoring.columns(rows)
    assert (columns["pair success"].count, columns["pair success"].total) == (1, 4)
    assert (columns["correct splits"].count, columns["inverted"], columns["same"]) == (2, 1, 1)


def test_the_demo_flies_to_the_named_pillar(drone, small, tmp_path):
    say, gif = "--say=Could you PLEASE go to the red one? $ $", tmp_path / "new" / "flight.gif"
    lines = drone.call(
        "demo", small[0], say, f"--scene={SCENE}", f"--out={gif}"
    ).stdout.splitlines()
    assert {"target: red box", "outcome: success"} <= set(lines)
    assert Image.open(gif).n_frames > 30
    refused = drone.call("demo", small[0], "--say=not the red box", status=2)
    assert "negation" in refused.stderr and not (small[0] / "demo.gif").exists()


@pytest.mark.parametrize(
    ("say", "scene", "reason"),
    [
        ("go to the red cylinder", SCENE, "the red pillar is a box"),
        ("go to the green box", SCENE, "nothing green is in view"),
        ("red", "red box 2 1", "two pillars"),
        ("red", "red box 2 1; pink box 2 -1", "Unknown colour 'pink'"),
        ("red", "red box 2 1; blue box two -1", "Bad position"),
        ("red", "red box 2 1; red cylinder 2 -1", "differ in colour"),
        ("red", "red box nan 1; blue box 2 -1", "x must lie"),
        ("red", "red box 3 0; blue box 1 0.1", "straight path"),
        ("blue cylinder", "blue box 2.1 1.3; red cylinder 1.9 1.4", "at least 0.8 m apart"),
        (None, SCENE, "needs a sentence"),
    ],
)
def test_the_demo_never_flies_on_a_guess(small, say, scene, reason):
    with pytest.raises(UserError, match=reason):
        systems.load("drone").demo(*small[1:], DemoRequest("latent", say=say, scene=scene))


def test_the_selector_is_right_whatever_other_words_it_hears(small):
    words = np.random.default_rng(0).integers(0, 2, (400, len(sentences.VOCABULARY))).astype(float)
    colour = np.arange(400) % 4
    words[:, : len(scenes.COLOURS)] = np.eye(4)[colour]
    np.testing.assert_array_equal(
        training.SELECTOR.apply(small[2]["selector"], words).argmax(-1), colour
    )


def test_cloning_labels_are_what_the_expert_flew():
    flights = data.collect(
        config.nest(config.load("drone_cloning", {"data.flights": 12}, systems.schema).settings), 0
    )
    scene = recordings.scene_of(flights)
    offset = jax.vmap(scenes.hover_points)(scene)[
        np.arange(len(flights["target"])), flights["target"]
    ]
    offset -= flights["position"][:, :2]
    chunks = jax.vmap(policies.expert_chunk, (0, None))(offset, 2)
    stop = jax.vmap(policies.expert_stops)(offset, flights["state"])
    commands, flying = airframe.MAX_SPEED_M_S * chunks, flights["command"].any(-1)
    np.testing.assert_allclose(commands[flying, 0], flights["command"][flying], atol=1e-4)
    assert not stop[flying].any() and stop[~flying].mean() > 0.9
    starts = recordings.stretch_starts(flights, 1)
    assert np.median(np.abs(commands[starts, 1] - flights["command"][starts + 1])) < 0.01


def test_the_published_data_repeats_its_scenes():
    overrides = {"data.flights": 24, "data.scenes": 3}
    settings = config.load("drone_paper", overrides, systems.schema).settings
    flights = data.collect(config.nest(settings), 0)
    assert len(np.unique(flights["start_xy"], axis=0)) == 3
    experts = flights["kind"] == policies.FLIGHT_KINDS.index("expert")
    assert set(flights["flight"][experts]) == set(range(8))
