"""A user's model: examples/gru.py, copied out of the project, and faulty versions of it."""

import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from envs.drone import recordings
from experiments import api, systems
from experiments.harness import config, datasets, pipeline
from experiments.harness.run_folder import Run
from wm import contract
from wm.vector import mlp

GRU = (Path(__file__).parents[2] / "examples/gru.py").read_text()
CARTS = Path(__file__).with_name("carts.py")
OWN = "--config.model.name=gru.py:recipe", "--config.model.options.length=6"
RAIL = (
    f"data.env_id={CARTS}:Blind-v0 data.steps=600 data.rounds=2 data.planner.horizon=8"
    " planner.horizon=8 model.members=2 train.steps=800 train.guide_horizon=4 eval.episodes=6"
)
TRAIN = "train_wm", "--config=gym", *(f"--config.{each}" for each in RAIL.split())

pytestmark = pytest.mark.xdist_group("model")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "gru.py").write_text(GRU)
    return folder


@pytest.fixture(autouse=True)
def in_the_project(project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.fixture(scope="module")
def blind(scripts, project):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        scripts.call(*TRAIN, *OWN, "--workdir=run")
    return project / "run"


def test_the_example_and_the_stock_model_keep_the_contract():
    api.check_model("gru.py:recipe", hidden=24)
    contract.check_recipe(mlp.recipe(mlp.Network(), 1000.0))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(memory, outputs.state), outputs", "outputs", "step must return the next belief"),
        ("return belief[0], observation", "return belief[0][1:], observation", r"gru.py, line \d+"),
        ("jnp.zeros(self.scales.sizes.state)", "0.0", "init gives a belief of the shapes"),
        ("errors.mean(where=batch.mask)", "errors", "loss must return a number"),
        ("return Recipe(init, loss, Gru, length)", "return Gru", "must return a wm.recipe.Recipe"),
        ("(memory, outputs.state), outputs", "(memory, state), outputs", "after 3 steps"),
        ("(memory, outputs.state), outputs", "(0 * memory, outputs.state), outputs", "next state"),
        ("features(state, action)", "features(state, -action)", "misses the"),
    ],
)
def test_a_broken_promise_is_named(tmp_path, old, new, cause):
    assert old in GRU
    (tmp_path / "gru.py").write_text(GRU.replace(old, new))
    with pytest.raises(api.UserError, match=cause):
        api.check_model(f"{tmp_path}/gru.py:recipe", hidden=24)


def test_it_learns_a_hidden_speed_and_plans_by_it(blind):
    returns = pd.read_csv(blind / "eval/val/episodes.csv").groupby("agent")["return"].mean()
    assert returns["planner"] > 0.2 * returns["random"]
    model = api.load(blind).model
    for force in (-1.0, 1.0):  # The same place and no force, after three pushes either way.
        speeds = 0.3 * force * np.cumsum([1, 0.8, 0.64])
        places = 0.2 * (np.append(0, speeds.cumsum()) - speeds.sum())[:, None]
        forecast = model.predict(places[-1], [0.0], history=(places[:-1], np.full((3, 1), force)))
        assert forecast.state[0] == pytest.approx(0.2 * 0.8 * speeds[-1], abs=0.03)


def test_its_memory_outlasts_a_bad_observation_and_its_run_needs_no_other_file(
    blind, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    agent = api.load(blind).agent()
    assert agent([0.9]) < 0 and agent([np.nan]) == 0 and agent.decision.planner_failed
    assert agent([0.9]) < 0 and not agent.decision.planner_failed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([*OWN, "--config.model.options.hiden=8"], "no option 'hiden'.*hidden, length"),
        ([*OWN, "--config.model.options.hidden=big"], "hidden .* must be int"),
        ([*OWN, "--config.model.hidden=8"], "is model.options.hidden"),
        ([*OWN, "--config.model.options.length=0"], "length must be a positive"),
        ([*OWN, "--config.model.width=8"], "model.width is the stock model's"),
        (["--config.model.options.hidden=8"], "is for a function of yours"),
        (["--config.model.name=gru.py:recipy"], "defines no function 'recipy'"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(scripts, tmp_path, flags, cause):
    message = scripts.call(*TRAIN, *flags, f"--workdir={tmp_path}/new", status=2).stderr
    assert re.search(cause, message) and not list(tmp_path.iterdir())


def test_a_changed_option_or_file_is_never_missed(scripts, blind, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(blind.parent, tmp_path / "copy"))
    message = scripts.call(*TRAIN, OWN[0], "--workdir=run", status=2).stderr
    assert "model.options.length is 6" in message
    Path("gru.py").write_text(GRU.replace("hidden: int = 32", "hidden: int = 24"))
    assert api.load("run").model.predict([0.0], [0.0]).state.shape == (1,)  # By the run's copy.
    assert "gru.py has changed" in scripts.call(*TRAIN, *OWN, "--workdir=run", status=2).stderr


def test_on_a_log_a_table_sets_it_beside_the_stock_model(scripts, blind):
    rows = datasets.read_each(blind / "data")[0]
    log = {"x": rows["state"][:, 0], "force": rows["action"][:, 0], "trial": rows["episode"]}
    pd.DataFrame(log).to_csv("log.csv", index=False)
    shared = {"data.path": "log.csv", "data.state": "x", "data.action": "force"}
    shared |= {"data.episode": "trial", "model.members": 2, "data.folds": 2, "train.steps": 600}
    cells = [
        {"config": "logs", "label": name, "overrides": shared | {"model.name": name}}
        for name in ("default", "gru.py:recipe")
    ]
    table = {"name": "t", "cells": cells, "diagnostic": "open_loop", "across": "steps ahead"}
    written = f"def get_config(): return ConfigDict({ {'tables': [table]} })"
    Path("table.py").write_text(f"from ml_collections import ConfigDict\n{written}")
    scripts.call("reproduce", "--config=table.py", OWN[1], "--workers=1")
    lines = next(Path("runs/table/eval").glob("*/cells.jsonl")).read_text().splitlines()
    stock, gru = (json.loads(line)["diagnostics"]["open_loop"][0]["value"] for line in lines)
    assert gru < 0.5 * stock < 0.5


@pytest.mark.xdist_group("drone")
def test_it_learns_the_drones_motion(drone, tmp_path):
    own = {"model.name": "gru.py:recipe", "model.members": 1, "train.dynamics_steps": 500}
    run = Run(tmp_path, drone.settings(**own), systems.schema("drone"))
    shutil.copytree(drone.trained / "data", run.data_folder)
    run.record("cpu")
    system = systems.load("drone")
    params = pipeline.fit(system, run, ["dynamics"])
    controller = system.agent("latent", config.nest(run.settings), params).controller

    @jax.jit
    def flown(command):
        belief = controller.model.observe(controller.model.init(), np.zeros(len(recordings.MOTION)))
        return controller.expected_paths(belief, command * np.ones((1, 5, 2)))[0, -1]

    for command in np.float32([[0.4, 0], [0, -0.4]]):
        np.testing.assert_allclose(flown(command), command, atol=0.08)
