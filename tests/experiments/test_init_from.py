"""Carrying a run on with `train.init_from`."""

import re
import shutil
from pathlib import Path

import chex
import numpy as np
import pandas as pd
import pytest

from experiments import api, systems
from experiments.harness import collection, config, datasets, metrics, pipeline
from experiments.harness.run_folder import Run

CARTS = Path(__file__).with_name("carts.py")
COLUMNS = "data.state=x,speed data.action=force data.episode=trial data.folds=2"
MODEL = "model.members=5 model.width=16"
RAIL = (
    f"data.env_id={CARTS}:Rail-v0 data.steps=60 data.rounds=2 data.planner.horizon=8"
    " train.steps=300 train.guide_horizon=0"
)
SCORING = "planner.horizon=8 eval.episodes=6"

pytestmark = pytest.mark.xdist_group("own")


def train(scripts, name, workdir, fields, status=0):
    flags = (f"--config.{each}" for each in fields.split())
    done = scripts.call(
        "train_wm", f"--config={name}", f"--workdir={workdir}", *flags, status=status
    )
    return done.stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def first_loss(folder):
    return metrics.read(folder)[0]["loss"]


def save_log(path, trials, period=0.1):
    """The rail of carts.py, under random forces."""
    rows = []
    for trial in trials:
        rng, speed = np.random.default_rng(trial), 0.0
        x = rng.uniform(-1, 1)
        for step, force in enumerate(rng.uniform(-1, 1, 30)):
            rows.append((trial, step * period, x, speed, force))
            speed = 0.8 * speed + 0.3 * force
            x += 0.2 * speed
    pd.DataFrame(rows, columns=["trial", "time", "x", "speed", "force"]).to_csv(path, index=False)
    return f"data.path={path}"


@pytest.fixture(scope="module")
def logged(scripts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logged")
    log = save_log(folder / "log.csv", range(12))
    train(scripts, "logs", folder / "run", f"{log} {COLUMNS} {MODEL} train.steps=400")
    return folder / "run"


def test_the_refusal_of_more_steps_points_here_and_the_first_run_is_never_changed(toy, tmp_path):
    first = toy.copy(tmp_path)
    refused = toy.call("train_wm", first, "--config.train.steps=80", status=2).stderr
    (carry_on,) = re.findall(r"--config\.train\.init_from=\S+", refused)
    before = contents(first)
    toy.call("train_wm", tmp_path / "more", "--config.train.steps=80", carry_on)
    assert first_loss(tmp_path / "more") < 1e-3 * first_loss(first)
    chex.assert_trees_all_equal(
        *(datasets.read(run / "data") for run in (first, tmp_path / "more"))
    )
    assert datasets.inherited_shards(tmp_path / "more/data") == []
    for place in (first, first / "inside"):
        assert (
            "never changed" in toy.call("train_wm", place, carry_on, "--restart", status=2).stderr
        )
    assert contents(first) == before

    shutil.rmtree(first)
    assert api.load(tmp_path / "more").model["gain"] == pytest.approx(0.2)


def test_other_data_is_added_to_the_first_runs_and_a_kill_changes_nothing(toy, tmp_path):
    flags = f"--config.train.init_from={toy.trained}", "--config.seed=1"
    toy.call("train_wm", whole := tmp_path / "whole", *flags)
    inherited = datasets.joined(datasets.inherited_shards(whole / "data"))
    chex.assert_trees_all_equal(inherited, datasets.read(toy.trained / "data"))
    killed = shutil.copytree(whole, tmp_path / "killed")
    for late in ("checkpoints", "data/inherited"):
        shutil.rmtree(killed / late)
    toy.call("train_wm", killed, *flags)
    chex.assert_trees_all_equal(api.load(killed).params, api.load(whole).params)


def test_a_log_fine_tunes_a_model_under_its_settings(scripts, logged, tmp_path):
    log = save_log(tmp_path / "new.csv", (20, 21))
    train(scripts, "logs", tmp_path / "run", f"train.init_from={logged} {log}")
    tuned = api.load(tmp_path / "run")
    assert (
        tuned.config.model.width == 16 and first_loss(tmp_path / "run") < first_loss(logged) - 0.1
    )
    assert len(pd.read_csv(tmp_path / "run/eval/val/predictions.csv")) == 2 * 29
    old = pd.read_csv(logged.parent / "log.csv")
    state, force = old[["x", "speed"]].to_numpy(), old[["force"]].to_numpy()
    speed = tuned.model.predict(state, force).state[:, 1]
    np.testing.assert_allclose(speed, 0.8 * state[:, 1] + 0.3 * force[:, 0], atol=0.01)


def test_a_log_that_has_grown_takes_the_old_ones_place(scripts, logged, tmp_path):
    log = save_log(tmp_path / "new.csv", range(14))
    train(scripts, "logs", tmp_path / "run", f"train.init_from={logged} {log}")
    mean = api.load(tmp_path / "run").params["dynamics"]["scales"]["origin"][0]
    assert mean == pytest.approx(datasets.read(tmp_path / "run/data")["state"][:, 0].mean())


@pytest.mark.parametrize(
    ("trials", "period", "fields", "cause"),
    [
        ((3, 20), 0.1, "", "repeats episodes"),
        (range(14), 0.1, "data.folds=3", "repeats episodes"),
        ((20, 21), 0.1, "data.state=speed,x", "must keep the order"),
        ((20, 21), 0.02, "", "50 Hz"),
        ((20, 21), 0.1, "model.width=8", "other shapes"),
        ((20, 21), 0.1, "data.state=x", "other shapes"),
        ((20, 21), 0.1, "train.init_from=nowhere", "nowhere holds none"),
    ],
)
def test_what_would_give_a_wrong_result_is_refused_and_leaves_nothing(
    scripts, logged, tmp_path, trials, period, fields, cause
):
    log = save_log(tmp_path / "new.csv", trials, period)
    assert cause in train(
        scripts, "logs", tmp_path / "run", f"train.init_from={logged} {log} {fields}", 2
    )
    assert not (tmp_path / "run").exists()


def test_a_log_saved_again_or_cut_is_still_known_and_few_episodes_mean_few_folds(logged, tmp_path):
    def carry_on(log, parent=logged, **fields):
        log.to_csv(path := tmp_path / f"{len(log)}.csv", index=False)
        fields = {"train.init_from": parent, "data.path": path, "data.folds": 2} | fields
        request = config.load("logs", fields, systems.schema)
        pipeline.check(
            systems.load("generic.logs"), Run(tmp_path, request.settings, request.schema)
        )

    old = pd.read_csv(logged.parent / "log.csv")
    for log in (old.round(6), old.groupby("trial").tail(-1)):
        with pytest.raises(api.UserError, match="repeats episodes"):
            carry_on(log)
    carry_on(old.round(6), **{"data.skip_checks": "episodes"})
    many = shutil.copytree(
        logged, tmp_path / "many"
    )  # As if it had asked for 14 folds, and got 12.
    manifest = (many / "config.json").read_text()
    (many / "config.json").write_text(manifest.replace('"folds": 2', '"folds": 14'))
    save_log(tmp_path / "grown.csv", range(14))
    with pytest.raises(api.UserError, match="repeats episodes"):
        carry_on(
            pd.read_csv(tmp_path / "grown.csv"), many, **{"data.folds": 14, "model.members": 14}
        )


def test_a_run_goes_from_logs_to_an_environment_and_on(scripts, logged, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    train(scripts, "gym", first, f"train.init_from={logged} {RAIL} {SCORING}")
    train(scripts, "gym", second, f"train.init_from={first} {SCORING}")
    returns = pd.read_csv(second / "eval/val/episodes.csv").groupby("agent")["return"].mean()
    assert returns["planner"] > 0.3 * returns["random"]
    own = [collection.joined(datasets.read_each(run / "data")) for run in (first, second)]
    assert [set(rows["episode"]) for rows in own] == [{12, 13}, {14, 15}]  # After the log's.
    # The log has no reward, so its rows must not count as rewards of zero.
    reward = api.load(second).params["dynamics"]["scales"]["target_mean"][-1]
    assert reward == pytest.approx(np.mean([rows["reward"] for rows in own]))
    train(
        scripts,
        "gym",
        third := tmp_path / "third",
        f"train.init_from={second} {SCORING} data.env_options=scale=9",
    )
    reward = api.load(third).params["dynamics"]["scales"]["target_mean"][-1]
    assert reward == pytest.approx(
        collection.joined(datasets.read_each(third / "data"))["reward"].mean()
    )
    assert "cannot carry on" in train(
        scripts, "drone", tmp_path / "no", f"train.init_from={first}", 2
    )
