"""The scripts, run as a user runs them: what they write, and how they survive faults."""

import json
import re
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest

from experiments import systems
from experiments.harness import checkpoints

EVERY_SYSTEM = pytest.mark.parametrize(
    "project", [name for name in systems.NAMES if name != "generic.logs"], indirect=True
)


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def final_checksums(folder):
    stages = sorted((folder / "checkpoints").iterdir())
    return [
        checkpoints.checksum(checkpoints.restore(s, checkpoints.steps(s)[-1])[0]) for s in stages
    ]


@EVERY_SYSTEM
def test_a_run_holds_what_the_docs_promise(project):
    run = project.trained
    manifest = json.loads((run / "config.json").read_text())
    assert {"format_version", "config", "versions", "git_commit", "source_hash", "device"} <= set(
        manifest
    )
    rows = pd.read_csv(run / "eval/val/episodes.csv")
    assert {"agent", "episode", "success", "outcome", "steps", "return"} <= set(rows)
    page = (run / "report.html").read_text()
    for result in json.loads((run / "eval/val/summary.json").read_text())["results"]:
        own = rows[rows["agent"] == result["agent"]]
        if "return" in result:
            assert result["return"]["mean"] == pytest.approx(own["return"].mean())
            continue
        assert (result["success"]["count"], result["success"]["total"]) == (own["success"].sum(), 4)
        assert f"({own['success'].sum()}/4; " in page
    assert set(re.findall(r'src="(\w+):', page)) == {"data"}
    assert (run / "eval/val/figures/training.pdf").read_bytes().startswith(b"%PDF")
    assert (run / "eval/val/results.tex").exists() and list(run.glob("tensorboard/*/events*"))


@pytest.mark.parametrize("project", ["drone", "push", "generic"], indirect=True)
def test_a_run_killed_again_and_again_ends_as_an_uninterrupted_one(project, tmp_path):
    whole, run = project.trained, tmp_path / "run"
    for moment in (
        "data/0*.npz",
        "checkpoints/*/40",
        "checkpoints/*/partial*",
        "eval/val/.episodes*/*/[!.]*.csv",
    ):
        process = subprocess.Popen(project.command("train_wm", run))
        while not list(run.glob(moment)):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert "training" not in project.run("train_wm", run).stderr
    assert final_checksums(run) == final_checksums(whole)
    for name in ("eval/val/episodes.csv", "metrics.jsonl"):
        assert (run / name).read_text() == (whole / name).read_text()


def test_a_finished_run_is_reused(project, tmp_path):
    run = project.copy(tmp_path)
    before, done = snapshot(run), project.run("train_wm", run)
    assert "/4; " in done.stdout and str(run / "report.html") in done.stdout
    assert done.stderr == "" and snapshot(run) == before


def test_other_training_settings_are_refused_by_name(project, tmp_path):
    run = project.copy(tmp_path)
    before = snapshot(run)
    for script in ("train_wm", "evaluate", "demo"):
        message = project.run(
            script, run, "--config.seed=1", "--config.train.steps=7", status=2
        ).stderr
        assert "seed is 0, not 1" in message and "train.steps is 60, not 7" in message
    assert snapshot(run) == before


def test_other_evaluation_settings_get_their_own_folder(project, tmp_path):
    run = project.copy(tmp_path)
    before = snapshot(run)
    project.run("evaluate", run, "--config.eval.episodes=5")
    assert before.items() <= snapshot(run).items()
    rows = pd.read_csv(run / "eval/val-eval.episodes=5/episodes.csv")
    first = pd.read_csv(run / "eval/val/episodes.csv")
    pd.testing.assert_frame_equal(rows[rows["episode"] < 4].reset_index(drop=True), first)


@EVERY_SYSTEM
def test_the_demo_replays_a_row(project, tmp_path):
    row = pd.read_csv(project.trained / "eval/val/episodes.csv").iloc[-1]
    flags = (f"--episode={row['episode']}", f"--agent={row['agent']}", f"--out={tmp_path}/row.gif")
    lines = project.run("demo", project.trained, *flags).stdout.splitlines()
    assert {f"outcome: {row['outcome']}", f"steps: {row['steps']}"} <= set(lines)


def test_results_of_old_source_are_never_passed_off_as_new(drone, tmp_path, request):
    run, edited = drone.copy(tmp_path), tmp_path / "source"
    for package in {path.parent for path in request.config.rootpath.glob("*/__init__.py")}:
        shutil.copytree(package, edited / package.name)
    with (edited / "planners/cem.py").open("a") as file:
        file.write("# Edited.\n")
    message = drone.run("train_wm", run, root=edited, status=2).stderr
    assert "--resume" in message and "--restart" in message
    assert "evaluating latent" in drone.run("evaluate", run, root=edited).stderr
    assert "training" not in drone.run("train_wm", run, "--resume", root=edited).stderr
    manifest = json.loads((run / "config.json").read_text())
    assert manifest.pop("resumed_with")[0]["source_hash"] != manifest["source_hash"]
    assert manifest == json.loads((drone.trained / "config.json").read_text())
    assert "The source has changed" in (run / "report.html").read_text()


def test_a_second_trainer_is_refused(drone, tmp_path):
    with subprocess.Popen(drone.command("train_wm", tmp_path)) as first:
        while not (tmp_path / "config.json").exists():
            assert first.poll() is None
            time.sleep(0.05)
        try:
            assert "Another process" in drone.run("train_wm", tmp_path, status=2).stderr
        finally:
            first.kill()
    assert "has not finished" in drone.run("evaluate", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("script", "flag", "cause"),
    [
        ("train_wm", "--config.train.stpes=5", "Did you mean 'train.steps'"),
        ("train_wm", "--config.train.steps=many", "whole number"),
        ("train_wm", "--config.eval.agents=latnet", "Unknown agent 'latnet'. Choose from: "),
        ("train_wm", "--config=nowhere.py", "No config file 'nowhere.py'"),
        ("train_wm", "--config.planner.samples=100000000", "65,536"),
        ("train_wm", "--wrokdir=x", "wrokdir"),
        ("train_wm", "--config=~nobody-at-all/x.py", "No config file"),
        ("train_wm", "stray", "Unexpected argument"),
        ("train_wm", "--config=tables/drone", "Run it with experiments/reproduce.py"),
        ("reproduce", "--workers=1", "lists no 'tables'"),
        ("sweep", "--workers=1", "lacks 'base' or 'grid'"),
        ("train_wm", "--config=sweeps/cem", "Run it with experiments/sweep.py"),
        ("evaluate", "--out=x", "No trained run"),
        ("demo", "--say=red", "No trained run"),
        ("demo", "--episode=-1", "episode"),
    ],
)
def test_bad_input_is_refused_in_a_line_before_any_work(project, tmp_path, script, flag, cause):
    message = project.run(script, tmp_path / "run", flag, status=2).stderr
    assert cause in message and len(message.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("script", ["train_wm", "evaluate", "demo", "reproduce", "sweep"])
def test_help_fits_a_screen_and_needs_no_jax(drone, tmp_path, script):
    python, *arguments = drone.command(script, tmp_path, "--help")
    done = subprocess.run(
        [python, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    assert "--workdir" in done.stdout and len(done.stdout.splitlines()) < 30
    assert not re.search(r"\| +jax$", done.stderr, re.MULTILINE)
