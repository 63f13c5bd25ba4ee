"""Runs that the first release made still open, play as they did, and can be carried on."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from experiments import api
from experiments.harness import checkpoints, datasets
from experiments.systems.generic import fields

RECORDED = ("planner.samples", "planner.horizon", "env.task", "env.sentences", "eval.episodes")
RECORDED += ("eval.batch_size", "eval.agents")


def case(name, group, *marks):
    return pytest.param(name, marks=[pytest.mark.xdist_group(group), *marks])


def flags_of(run, *names):
    settings = api.load(run).settings
    return [f"--config.{name}={settings[name]}" for name in names if name in settings]


@pytest.mark.parametrize(
    "name",
    [
        case("gym", "gym"),
        case("drone_wind", "wind"),
        # test_contracts.py opens and plays these runs too.
        *(
            case(name, name, pytest.mark.slow)
            for name in ("drone", "drone_cloning", "drone_relations", "push", "brax")
        ),
    ],
)
def test_its_rows_are_played_afresh_and_agree_and_its_demo_replays_them(
    scripts, released, tmp_path, name
):
    run = shutil.copytree(released(name), tmp_path / "run")
    flags = (f"--config={name}", f"--workdir={run}", *flags_of(run, *RECORDED))
    then = pd.read_csv(run / "eval/val/episodes.csv")
    out = shutil.copytree(run / "eval/val", tmp_path / "out")  # Its old results may be replaced.
    assert "evaluating" in scripts.call("evaluate", *flags, f"--out={out}").stderr
    now = pd.read_csv(out / "episodes.csv")
    if name != "drone_relations":  # Its episodes have other sentences now.
        assert now["outcome"].tolist() == then["outcome"].tolist()
    np.testing.assert_allclose(now["return"], then["return"], rtol=0.02)
    row = now.iloc[-1]
    shown = scripts.call("demo", *flags, f"--episode={row['episode']}", f"--agent={row['agent']}")
    assert {f"outcome: {row['outcome']}", f"steps: {row['steps']}"} <= set(
        shown.stdout.splitlines()
    )


def test_a_run_from_logs_predicts_as_it_did_and_controls(scripts, released, tmp_path):
    run = released("logs")
    scripts.call("evaluate", "--config=logs", f"--workdir={run}", f"--out={tmp_path}")
    now, then = (pd.read_csv(folder / "predictions.csv") for folder in (tmp_path, run / "eval/val"))
    pd.testing.assert_frame_equal(now, then, atol=1e-5)
    agent = api.load(run).agent(cost=lambda state, action, after: after[0] ** 2)
    assert agent([1.0, 0.0])[0] < 0


def training_flags(run):
    recorded = pd.json_normalize(json.loads((run / "config.json").read_text())["config"])
    return [f"--config.{name}={value}" for name, value in recorded.to_dict("records")[0].items()]


@pytest.mark.xdist_group("gym")
def test_an_interrupted_online_run_is_carried_on_from_its_shards(scripts, released, tmp_path):
    run = shutil.copytree(released("gym"), tmp_path / "run")
    shutil.rmtree(run / "checkpoints/dynamics/60")
    (run / "data/00002.npz").unlink()
    flags = ("train_wm", "--config=gym", f"--workdir={run}", *training_flags(run))
    assert "--resume" in scripts.call(*flags, status=2).stderr
    scripts.call(*flags, "--resume")
    assert checkpoints.steps(run / "checkpoints/dynamics") == [40, 60]
    assert [len(shard["state"]) for shard in datasets.read_each(run / "data").values()] == [20] * 3


def test_a_brax_run_matches_todays_config_which_leaves_the_limit_to_the_environment(released):
    old = api.load(released("brax")).settings | {"data.time_limit": 50}
    assert fields.SCHEMA.canonical(old)["data.time_limit"] == 0
    assert fields.SCHEMA.canonical(old | {"data.env_id": "ant"})["data.time_limit"] == 50
