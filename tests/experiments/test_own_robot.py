"""Outside environments, logs and the API. The examples of docs/own.md come first."""

import json
import re
import shlex
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

from experiments import api, systems
from experiments.harness import config, datasets, pipeline
from experiments.harness.run_folder import Run
from experiments.systems.generic.logs import scoring

pytestmark = pytest.mark.xdist_group("own")

SCRIPTS = {"cwm-train": "train_wm", "cwm-evaluate": "evaluate"}
SHORTER = {
    "--config=gym": "data.steps=400 data.rounds=2 train.steps=600 eval.episodes=4",
    "--config=logs": "train.steps=600",
}


def run(folder, command, status=0):
    name, *flags = shlex.split(command)
    flags += [f"--config.{each}" for each in SHORTER.get(flags[0], "").split()]
    start = [sys.executable, "-m", f"experiments.{SCRIPTS[name]}"]
    done = subprocess.run([*start, *flags], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def manual(request, tmp_path_factory):
    """The folder that the page's examples leave, with fewer steps of training."""
    folder, page = tmp_path_factory.mktemp("own"), request.config.rootpath / "docs/own.md"
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if kind == "sh":
            for command in block.replace("\\\n", "").splitlines():
                run(folder, command)
        elif saved := re.match(r"# (\w+\.py)", block):
            (folder / saved[1]).write_text(block)
        else:
            subprocess.run([sys.executable, "-c", block], cwd=folder, check=True)
    return folder


def test_the_planner_learns_a_users_environment_within_its_exact_budget(manual):
    rows = pd.read_csv(manual / "runs/cart/eval/val/episodes.csv")
    returns = rows.groupby("agent")["return"].mean()
    assert rows["success"].isna().all() and returns["planner"] > 0.3 * returns["random"]
    data = datasets.read(manual / "runs/cart/data")
    assert len(data["state"]) == 400 and not data["terminated"].any()
    moved = data["next_state"][:, 0] - data["state"][:, 0]
    np.testing.assert_allclose(moved, 0.1 * data["next_state"][:, 1], atol=1e-6)
    assert "Return against environment steps" in (manual / "runs/cart/report.html").read_text()


def test_predictions_follow_the_input_and_beat_both_baselines(manual):
    later, predicted = (
        pd.read_csv(manual / name) for name in ("later.csv", "scores/predictions.csv")
    )
    truth = later.groupby("trial")[["x", "speed"]].shift(-1).dropna()
    assert list(predicted) == ["x", "x_std", "speed", "speed_std"]
    assert np.abs(predicted[["x", "speed"]].to_numpy() - truth.to_numpy()).mean() < 0.003
    assert "beats both" in json.loads((manual / "scores/summary.json").read_text())["verdict"]


def test_a_changed_or_faulty_log_is_refused_and_nothing_is_begun(manual, tmp_path):
    (tmp_path / "logs.csv").write_text((manual / "later.csv").read_text())
    columns = "--config.data.path=logs.csv --config.data.action=force --config.data.state=x,speed"
    train = f"cwm-train --config=logs {columns} --config.data.episode=trial"
    train += f" --workdir={manual}/runs/logs"
    assert "trained from have changed" in run(tmp_path, train, status=2)
    for flags, cause in (("state=x,sped", "no column 'sped'"), ("angles=yaw", "data.angles names")):
        assert cause in run(tmp_path, f"cwm-train --config=logs {columns} --config.data.{flags}", 2)
    assert not list(tmp_path.glob("runs/*/config.json"))


def test_a_frame_carries_what_is_learned_elsewhere_and_the_intervals_hold(tmp_path):
    rng = np.random.default_rng(0)

    def log(name, place):
        rows = []
        for episode in range(30):
            centre, yaw = place + rng.normal(), rng.uniform(-3, 3)
            for step in range(20):
                grip, stroke = rng.normal(size=(2, 2)) @ [0.05, 0.05j]
                start = centre + grip
                row = (
                    centre.real,
                    centre.imag,
                    yaw,
                    start.real,
                    start.imag,
                    stroke.real,
                    stroke.imag,
                )
                rows.append((episode, step, *row))
                centre += stroke + rng.normal(size=2) @ [0.005, 0.005j]
                yaw += 50 * (grip.conjugate() * stroke).imag + 0.02 * rng.normal()
                yaw = np.angle(np.exp(1j * yaw))
        columns = "run step x y yaw push_x push_y push_dx push_dy".split()
        pd.DataFrame(rows, columns=columns).to_csv(tmp_path / name, index=False)
        return str(tmp_path / name)

    paths = {"data.path": log("here.csv", 0j), "eval.path": log("far.csv", 4e6 + 5e5j)}
    request = config.load("planar_push_logs", paths | {"train.steps": 600}, systems.schema)
    pipeline.train(systems.load("generic.logs"), Run(tmp_path / "run", request.settings))
    x, y, yaw = json.loads((tmp_path / "run/eval/val/summary.json").read_text())["results"]
    noise = np.sqrt(2 / np.pi) * np.array([0.005, 0.005, 0.02])
    assert all(np.array([each["ensemble"] for each in (x, y, yaw)]) < 1.5 * noise)
    assert 0.85 < np.mean([each["inside the 90% interval"]["rate"] for each in (x, y, yaw)]) < 0.95


def test_losing_to_a_baseline_is_said():
    index = pd.MultiIndex.from_product(
        [[scoring.MODEL, scoring.STILL, scoring.LINEAR], [1, 2]], names=["predictor", "steps ahead"]
    )
    said = scoring.verdict(pd.DataFrame({"x": [1, 4, 5, 6, 2, 3.0], "constant": 0.0}, index))
    assert said == 'The model LOSES to "linear model" at 1 of 2 horizons, first at 2 steps ahead.'


@pytest.mark.parametrize("project", ["drone", "push", "generic"], indirect=True)
def test_the_api_hands_any_run_a_users_cost(project):
    loaded = api.load(project.trained)
    env = loaded.system.environment(loaded.config)

    def first_look():
        return env.observe(
            env.reset(env.init(1), np.ones(1, bool), np.zeros(1, int), jax.random.key(0))
        )

    seen = jax.tree.map(
        lambda leaf: leaf[0], (jax.jit(first_look) if env.compiled else first_look)()
    )
    costs = {
        "drone": lambda settings, offsets, commands, last, scale: scale * commands[:, 0, 0],
        "push": lambda before, after, present, reward, scale: scale * reward,
        "generic": lambda state, action, after, scale: scale * action[0],
    }
    agent = loaded.agent(cost=costs[project.system])
    action = agent(seen, 1.0)
    assert np.isfinite(agent(seen, np.nan)).all() and agent.decision.planner_failed
    agent.reset()
    np.testing.assert_array_equal(agent(seen, 1.0), action)
    assert loaded.model is not None
    with pytest.raises(api.UserError, match="training setting"):
        api.load(project.trained, {"seed": 1})
