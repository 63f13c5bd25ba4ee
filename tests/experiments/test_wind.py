"""The learned dynamics of the drone in wind."""

import jax
import numpy as np
import pytest

from envs.drone import recordings, wind_task
from envs.protocol import split_key
from experiments import systems
from experiments.harness import collection, pipeline, runner
from experiments.harness.config import load
from experiments.harness.run_folder import Run
from wm.history_dynamics import History, displacement

KEY = split_key("val", 0)

pytestmark = pytest.mark.xdist_group("wind")


def test_the_ensemble_infers_the_conditions_that_summed_commands_miss(tmp_path):
    overrides = {"data.flights": 192, "train.dynamics_steps": 800, "train.checkpoint_every": 800}
    run = Run(tmp_path, load("drone_wind", overrides, systems.schema).settings)
    config, params = run.config, pipeline.fit(systems.load("drone.wind"), run, ["dynamics"])
    model = systems.load("drone.wind").model(config, params)
    flights = collection.whole_episodes(
        wind_task.WindEnv(),
        wind_task.Explorer(),
        KEY,
        range(16),
        lambda row, ticks: recordings.columns(row, ticks) | {"action": ticks.decision.action},
    )
    rows = recordings.stretch_starts(flights, 13)[::10] + 5
    past, ahead = rows[:, None] + np.arange(-4, 1), rows[:, None] + np.arange(8)
    history = History(
        sensed=recordings.motion(flights["state"])[past], action=flights["action"][past - 1]
    )
    paths = jax.jit(jax.vmap(displacement, (None, 0, 0)))(
        model, history, flights["action"][ahead][:, None]
    )
    moved = (flights["position"][rows + 8] - flights["position"][rows])[:, :2]
    learned, summed = (
        np.median(np.linalg.norm(predicted - moved, axis=-1))
        for predicted in (paths.mean(1)[:, 0, -1], 0.2 * flights["action"][ahead, :2].sum(1))
    )
    assert learned < 0.35 * summed


def test_each_slot_meets_its_own_swept_wind():
    envs = [wind_task.WindEnv(wind_min=speed, wind_max=speed) for speed in (0.25, 1.0)]
    asked = [(variant, number) for number in range(3) for variant in range(2)]
    played = list(runner.play_variants(envs, 2 * [wind_task.Expert()], KEY, asked, slots=4))
    assert sorted((each.variant, each.row["episode"]) for each in played) == sorted(asked)
    assert all(
        each.row["wind_m_s"] == pytest.approx(envs[each.variant].wind_max) for each in played
    )
