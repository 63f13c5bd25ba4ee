"""The examples of docs/own.md, and what they leave."""

import json
import re
import shlex
import shutil
import sys

import chex
import numpy as np
import pandas as pd
import pytest

from experiments import api
from experiments.harness import collection, datasets

pytestmark = pytest.mark.xdist_group("manual")

SCRIPTS = {"cwm-train": "train_wm", "cwm-evaluate": "evaluate"}
SHORTER = {
    "--config=gym": "data.steps=400 data.rounds=2 data.time_limit=40 train.steps=600"
    " eval.episodes=4",
    "--config=logs": "train.steps=600",
}
TRAIN = (
    "cwm-train --config=logs --config.data.path=logs.csv --config.data.action=force"
    " --config.data.state=x,speed --config.data.episode=trial"
)


def run(scripts, command, status=0):
    name, *flags = shlex.split(command)
    flags += [f"--config.{each}" for each in SHORTER.get(flags[0], "").split()]
    done = scripts.call(SCRIPTS[name], *flags, status=status)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def manual(request, scripts, tmp_path_factory):
    """The folder that the page's examples leave, with fewer steps of training."""
    folder, page = tmp_path_factory.mktemp("own"), request.config.rootpath / "docs/own.md"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", [*sys.path, str(folder)])
        for kind, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            if kind == "sh":
                for command in block.replace("\\\n", "").splitlines():
                    run(scripts, command)
            elif saved := re.match(r"(?:#|<!--) (\w+\.(?:py|xml))", block):
                (folder / saved[1]).write_text(block)
            else:
                exec(block, {})
    return folder


def test_the_planner_learns_a_users_environment_within_its_exact_budget(manual):
    rows = pd.read_csv(manual / "runs/cart/eval/val/episodes.csv")
    returns = rows.groupby("agent")["return"].mean()
    assert rows["success"].isna().all() and returns["planner"] > 0.3 * returns["random"]
    data = collection.joined(datasets.read_each(manual / "runs/cart/data"))
    assert len(data["state"]) == 400 and not data["terminated"].any()
    moved = data["next_state"][:, 0] - data["state"][:, 0]
    np.testing.assert_allclose(moved, 0.1 * data["next_state"][:, 1], atol=1e-6)
    assert "Return against environment steps" in (manual / "runs/cart/report.html").read_text()


def test_an_mjcf_robot_is_learned_about_as_well_as_its_oracle_plays(manual):
    returns = (
        pd.read_csv(manual / "runs/robot/eval/val/episodes.csv").groupby("agent")["return"].mean()
    )
    assert returns["planner"] > 1.3 * returns["oracle"] > 0.6 * returns["random"]


def test_predictions_follow_the_input_and_beat_both_baselines(manual):
    later, predicted = (
        pd.read_csv(manual / name) for name in ("later.csv", "scores/predictions.csv")
    )
    truth = later.groupby("trial")[["x", "speed"]].shift(-1).dropna()
    assert list(predicted) == ["x", "x_std", "speed", "speed_std"]
    assert np.abs(predicted[["x", "speed"]].to_numpy() - truth.to_numpy()).mean() < 0.003
    assert "beats both" in json.loads((manual / "scores/summary.json").read_text())["verdict"]


def test_a_faulty_log_is_refused_and_nothing_is_begun_or_moved(
    scripts, manual, tmp_path, monkeypatch
):
    monkeypatch.chdir(manual)
    copy = shutil.copytree(manual / "runs/logs", tmp_path / "run")
    for flag, cause in (("state=x,sped", "no column 'sped'"), ("angles=yaw", "data.angles names")):
        for place in (f"{tmp_path}/new", f"{copy} --restart"):
            assert cause in run(scripts, f"{TRAIN} --config.data.{flag} --workdir={place}", 2)
    assert list(tmp_path.iterdir()) == [copy] and (copy / "checkpoints").exists()


def test_rows_added_to_a_log_are_never_ignored(scripts, manual, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    later = (manual / "later.csv").read_text().partition("\n")[2]
    (tmp_path / "logs.csv").write_text((manual / "logs.csv").read_text() + later)
    message = run(scripts, f"{TRAIN} --workdir={manual}/runs/logs --resume", status=2)
    assert "have changed" in message and "--restart" in message and "--resume" not in message


def test_a_logs_shard_is_collected_again_and_its_input_is_never_replaced(
    scripts, manual, tmp_path, monkeypatch
):
    monkeypatch.chdir(manual)
    copy = shutil.copytree(manual / "runs/logs", tmp_path / "run")
    (copy / "data/00000.npz").unlink()
    run(scripts, f"{TRAIN} --workdir={copy}")
    chex.assert_trees_all_equal(*map(datasets.read, (copy / "data", manual / "runs/logs/data")))

    log = shutil.copy(manual / "later.csv", tmp_path / "results.csv")
    scoring = f"cwm-evaluate --config=logs --workdir={copy} --config.eval.path={log}"
    assert str(log) in run(scripts, f"{scoring} --out={tmp_path}", status=2)
    assert log.read_text() == (manual / "later.csv").read_text()


@pytest.mark.parametrize(("origin", "unit"), [(5_400_000, 1), (-33.8688, 9e-6)])
def test_a_column_far_from_zero_is_fitted_and_controlled_as_one_near_it(
    scripts, manual, tmp_path, monkeypatch, origin, unit
):
    monkeypatch.chdir(tmp_path)
    log = pd.read_csv(manual / "logs.csv")
    log.assign(x=origin + unit * log["x"]).to_csv("logs.csv", index=False)
    run(scripts, f"{TRAIN} --workdir=run")
    far, near = api.load("run"), api.load(manual / "runs/logs")
    states, forces = log[["x", "speed"]].to_numpy(), log[["force"]].to_numpy()
    moved = far.model.predict(states * [unit, 1] + [origin, 0], forces).state
    expected = near.model.predict(states, forces).state
    np.testing.assert_allclose((moved - [origin, 0]) / [unit, 1], expected, atol=0.003)

    assert driven(far, origin, unit) == pytest.approx(0.3, abs=0.03)


def driven(trained, origin, unit):
    """Where the cart ends, when sent from −0.5 to 0.3."""

    def cost(state, action, after, goal):
        return ((after[0] - goal) / unit) ** 2 + after[1] ** 2 / 10

    agent, x, speed = trained.agent(cost=cost), -0.5, 0.0
    for _ in range(40):
        (force,) = agent([origin + unit * x, speed], origin + unit * 0.3)
        speed += 0.2 * float(force) - 0.1 * speed * abs(speed)
        x += 0.1 * speed
    return x
