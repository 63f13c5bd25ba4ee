"""Training on logs and scoring them, from a config to the files that are left."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest

from experiments import systems
from experiments.harness import config, pipeline
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.inputs import log_files
from experiments.systems.generic.logs import data
from wm.vector import scoring
from wm.vector.coordinates import Coordinates

POSE = "=x,y,yaw"  # A spreadsheet would run the first name as a formula.


def save_pushes(path, place=0j, period=0.1, seed=0):
    """Thirty episodes of a block that follows each push, and turns by its moment."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(30):
        centre, yaw = place + rng.normal(), rng.uniform(-3, 3)
        for step in range(20):
            grip, stroke = rng.normal(size=(2, 2)) @ [0.05, 0.05j]
            start = centre + grip
            push = start.real, start.imag, stroke.real, stroke.imag
            rows.append((episode, step, step * period, centre.real, centre.imag, yaw, *push))
            centre += stroke + rng.normal(size=2) @ [0.005, 0.005j]
            yaw += 50 * (grip.conjugate() * stroke).imag + 0.02 * rng.normal()
            yaw = np.angle(np.exp(1j * yaw))
    columns = f"run,step,time,{POSE},push_x,push_y,push_dx,push_dy".split(",")
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return str(path)


def settings(folder, overrides=()):
    fields = {"data.path": str(folder), "data.state": POSE, "data.frame": POSE, "train.steps": 600}
    return config.load("planar_push_logs", fields | dict(overrides), systems.schema).settings


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds a log, and a run that was trained on the whole folder and scored far away."""
    here = tmp_path_factory.mktemp("here")
    save_pushes(here / "pushes.csv")
    far = save_pushes(tmp_path_factory.mktemp("far") / "pushes.csv", 4e6 + 5e5j, seed=1)
    pipeline.train(
        systems.load("generic.logs"), Run(here / "run", settings(here, {"eval.path": far}))
    )
    return here


def test_a_frame_carries_what_is_learned_elsewhere_and_the_intervals_hold(folder):
    x, y, yaw = json.loads((folder / "run/eval/val/summary.json").read_text())["results"]
    noise = np.sqrt(2 / np.pi) * np.array([0.005, 0.005, 0.02])
    assert all(np.array([each["ensemble"] for each in (x, y, yaw)]) < 1.5 * noise)
    assert 0.85 < np.mean([each["inside the 90% interval"]["rate"] for each in (x, y, yaw)]) < 0.95


def test_a_column_named_like_a_formula_stays_text(folder):
    predicted = pd.read_csv(folder / "run/eval/val/predictions.csv")
    assert list(predicted) == ["'=x", "'=x_std", "y", "y_std", "yaw", "yaw_std"]
    assert pd.read_csv(folder / "run/eval/val/results.csv")["column"][0] == "'=x"


def test_scoring_shows_progress_and_its_output_is_never_read_as_a_log(folder, capsys):
    run = Run(folder / "run", settings(folder))
    pipeline.evaluate(systems.load("generic.logs"), run, folder / "scores")
    assert "predicting: 570/570 rows" in capsys.readouterr().err
    assert log_files.find(str(folder)) == [folder / "pushes.csv"]

    truth = pd.read_csv(folder / "pushes.csv").groupby("run")["y"].tail(-1).to_numpy()
    error = np.abs(pd.read_csv(folder / "scores/predictions.csv")["y"] - truth).mean()
    _, y, _ = json.loads((folder / "scores/summary.json").read_text())["results"]
    assert y["ensemble"] == pytest.approx(error)


def test_scoring_at_another_rate_is_refused_with_both_rates_and_the_override(folder, tmp_path):
    system, faster = systems.load("generic.logs"), save_pushes(tmp_path / "a.csv", period=0.02)
    run = Run(folder / "run", settings(folder, {"eval.path": faster}))
    message = r"(?s)\(50 Hz\).*\(10 Hz\).*--config\.eval\.skip_checks=rate"
    with pytest.raises(UserError, match=message):
        pipeline.evaluate(system, run, tmp_path / "scores")
    with pytest.raises(UserError, match=message):
        pipeline.check(system, run)
    without_a_rate = {"sizes": np.zeros(7, int)}  # The summary of an older run.
    with pytest.raises(UserError, match=message):
        data.to_score(run.config, without_a_rate)
    allowed = config.nest(run.settings | {"eval.skip_checks": "rate"})
    assert len(data.to_score(allowed, without_a_rate)["episode"]) == 570


def test_a_refusal_that_may_be_wrong_names_the_field_that_overrides_it(tmp_path):
    path = save_pushes(tmp_path / "pushes.csv")
    pd.read_csv(path).drop(index=7).to_csv(path, index=False)
    with pytest.raises(UserError, match=r"(?s)row 9, column 'time'.*data\.skip_checks=time"):
        data.collect(config.nest(settings(tmp_path)))
    allowed = settings(tmp_path, {"data.skip_checks": "time"})
    assert len(data.collect(config.nest(allowed))["episode"]) == 569
    with pytest.raises(UserError, match="Unknown check 'tiem'"):
        settings(tmp_path, {"data.skip_checks": "tiem"})


def test_the_linear_baseline_finds_a_linear_system_despite_offsets_and_copies():
    x, speed, force = np.random.default_rng(0).normal(size=(3, 50))
    state = np.column_stack([x + 5e6, speed, speed])
    change = np.column_stack([0.1 * speed, force - x, force - x])
    log = {"state": state, "action": force[:, None], "next_state": state + change}
    fitted = scoring.fit_linear(Coordinates(), log)
    predicted = np.column_stack([state, force]) @ fitted["weights"] + fitted["bias"]
    np.testing.assert_allclose(predicted, change, atol=1e-7)


def test_losing_to_a_baseline_is_said():
    index = pd.MultiIndex.from_product(
        [[scoring.MODEL, scoring.STILL, scoring.LINEAR], [1, 2]], names=["predictor", "steps ahead"]
    )
    said = scoring.verdict(pd.DataFrame({"x": [1, 4, 5, 6, 2, 3.0], "constant": 0.0}, index))
    assert said == 'The model LOSES to "linear model" at 1 of 2 horizons, first at 2 steps ahead.'


def test_the_real_push_results_in_the_docs_follow_from_their_rows(request):
    root = request.config.rootpath
    example = runpy.run_path(str(root / "examples/real_pushes.py"))
    rows = pd.read_csv(root / "docs/results/real_pushes/pushes.csv")
    page = (root / "docs/logs.md").read_text()
    assert rows.groupby(["predictor", "run"]).size().tolist() == [50] * 16
    assert example["table"](rows).markdown() in page and example["differences"](rows) in page
