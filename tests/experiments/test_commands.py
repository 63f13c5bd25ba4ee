"""The scripts, on the toy system: what they write, what they reuse and what they refuse."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

import filelock
import pandas as pd
import pytest

from experiments.harness import checkpoints, provenance


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in paths}


def final_checksums(folder):
    stages = sorted((folder / "checkpoints").iterdir())
    return [
        checkpoints.checksum(checkpoints.restore(s, checkpoints.steps(s)[-1])[0]) for s in stages
    ]


def in_group(name):
    """Tests of one robot go to one worker, which then compiles its programs once."""
    return pytest.param(name, marks=pytest.mark.xdist_group(name))


EVERY_RUN = pytest.mark.parametrize("name", ["toy", *map(in_group, ("drone", "push", "gym"))])


@EVERY_RUN
def test_a_run_holds_what_the_docs_promise(request, name):
    run = request.getfixturevalue(name).trained
    manifest = json.loads((run / "config.json").read_text())
    assert {"format_version", "config", "versions", "git_commit", "source_hash", "device"} <= set(
        manifest
    )
    rows = pd.read_csv(run / "eval/val/episodes.csv")
    assert {"agent", "episode", "success", "outcome", "steps", "return"} <= set(rows)
    page, groups = (
        (run / "report.html").read_text(),
        rows.groupby(list(rows.loc[:, :"agent"]), sort=False),
    )
    results = json.loads((run / "eval/val/summary.json").read_text())["results"]
    for result, (_, own) in zip(results, groups, strict=True):
        if "return" in result:
            assert result["return"]["mean"] == pytest.approx(own["return"].mean())
            continue
        counts = own["success"].sum(), manifest["config"]["eval"]["episodes"]
        assert (result["success"]["count"], result["success"]["total"]) == counts
        assert "({}/{}; ".format(*counts) in page
    assert set(re.findall(r'src="(\w+):', page)) == {"data"}
    assert (run / "eval/val/figures/training.pdf").read_bytes().startswith(b"%PDF")
    assert (run / "eval/val/results.tex").exists() and list(run.glob("tensorboard/*/events*"))


@EVERY_RUN
def test_the_demo_replays_a_row(request, name, tmp_path):
    project = request.getfixturevalue(name)
    row = pd.read_csv(project.trained / "eval/val/episodes.csv").iloc[-1]
    flags = (f"--episode={row['episode']}", f"--agent={row['agent']}", f"--out={tmp_path}/row.gif")
    flags += tuple(f"--config.env.{x}={row[x]}" for x in ("task", "reward") if x in row)
    lines = project.call("demo", project.trained, *flags).stdout.splitlines()
    assert {f"outcome: {row['outcome']}", f"steps: {row['steps']}"} <= set(lines)


def killed_at(project, run, moments):
    for moment in moments:
        with project.start("train_wm", run) as process:
            while not list(run.glob(moment)):
                assert process.poll() is None, process.communicate()
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    assert "training" not in project.run("train_wm", run).stderr
    assert final_checksums(run) == final_checksums(project.trained)
    for name in ("eval/val/episodes.csv", "metrics.jsonl"):
        assert (run / name).read_text() == (project.trained / name).read_text()


MOMENTS = (
    "data/0*.npz",
    "checkpoints/*/[0-9]*",
    "checkpoints/*/partial*",
    "eval/val/.ep*/*/[!.]*.csv",
)


def test_a_run_killed_again_and_again_ends_as_an_uninterrupted_one(toy, tmp_path):
    killed_at(toy, tmp_path / "run", MOMENTS)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["drone", "push", "gym"])
def test_so_does_each_robots(request, name, tmp_path):
    killed_at(request.getfixturevalue(name), tmp_path / "run", MOMENTS)


def test_a_finished_run_is_reused(toy, tmp_path):
    run = toy.copy(tmp_path)
    before, done = snapshot(run), toy.call("train_wm", run)
    assert "/4; " in done.stdout and str(run / "report.html") in done.stdout
    assert done.stderr == "" and snapshot(run) == before


def test_other_training_settings_are_refused_by_name(toy, tmp_path):
    run = toy.copy(tmp_path)
    before, other = snapshot(run), ("--config.seed=1", "--config.train.steps=7")
    for script in ("train_wm", "evaluate", "demo"):
        message = toy.call(script, run, *other, status=2).stderr
        assert "seed is 0, not 1" in message and "train.steps is 60, not 7" in message
    assert snapshot(run) == before


def test_other_evaluation_settings_get_their_own_folder(toy, tmp_path):
    run = toy.copy(tmp_path)
    before = snapshot(run)
    toy.call("evaluate", run, "--config.eval.episodes=5")
    assert before.items() <= snapshot(run).items()
    rows = pd.read_csv(run / "eval/val-eval.episodes=5/episodes.csv")
    first = pd.read_csv(run / "eval/val/episodes.csv")
    pd.testing.assert_frame_equal(rows[rows["episode"] < 4].reset_index(drop=True), first)


def test_results_of_old_source_are_never_passed_off_as_new(toy, tmp_path):
    run, edited = toy.copy(tmp_path), tmp_path / "source"
    for package in provenance.PACKAGES:
        shutil.copytree(provenance.ROOT / package, edited / package)
    for name in ("benchmarks/race.py", "systems/drone/figures.py"):
        with (edited / "experiments" / name).open("a") as file:
            file.write("# Edited.\n")
    assert "training" not in toy.run("train_wm", run, root=edited).stderr
    with (edited / "planners/cem.py").open("a") as file:
        file.write("# Edited.\n")
    message = toy.run("train_wm", run, root=edited, status=2).stderr
    assert "--resume" in message and "--restart" in message
    assert "evaluating planner" in toy.run("evaluate", run, root=edited).stderr
    assert "training" not in toy.run("train_wm", run, "--resume", root=edited).stderr
    manifest = json.loads((run / "config.json").read_text())
    assert manifest.pop("resumed_with")[0]["source_hash"] != manifest["source_hash"]
    assert manifest == json.loads((toy.trained / "config.json").read_text())
    assert "The source has changed" in (run / "report.html").read_text()


@pytest.mark.parametrize("library", ["gymnasium", "brax", "onnxruntime", "jax"])
def test_results_of_an_older_library_are_played_afresh(toy, tmp_path, monkeypatch, library):
    run = toy.copy(tmp_path)
    assert "evaluating" not in toy.call("evaluate", run).stderr
    monkeypatch.setitem(provenance.versions(), library, provenance.versions()[library] + ".1")
    assert "evaluating planner" in toy.call("evaluate", run).stderr


def test_a_second_trainer_is_refused(toy, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"):
        assert "Another process" in toy.run("train_wm", tmp_path, status=2).stderr
    shutil.copy(toy.trained / "config.json", tmp_path)
    assert "has not finished" in toy.call("evaluate", tmp_path, status=2).stderr


def test_a_trainer_holds_the_lock_until_it_ends(toy, tmp_path):
    with toy.start("train_wm", tmp_path, "--config.train.steps=1e8") as first:
        try:
            while not (tmp_path / "config.json").exists():
                assert first.poll() is None
                time.sleep(0.05)
            assert "Another process" in toy.call("train_wm", tmp_path, status=2).stderr
        finally:
            first.kill()


@pytest.mark.parametrize(
    "name", ["episodes.csv", "summary.json", "report.html", "results.csv", "figures/training.pdf"]
)
def test_out_never_replaces_a_file_of_the_users(toy, tmp_path, name):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    assert str(mine) in toy.call("evaluate", toy.trained, f"--out={tmp_path}", status=2).stderr
    assert mine.read_text() == "mine" and not (tmp_path / "outcomes.md").exists()


def test_out_replaces_its_own_results_until_the_user_edits_one(toy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for count in (3, 5):
        toy.call("evaluate", toy.trained, f"--out={tmp_path}", f"--config.eval.episodes={count}")
        assert len(pd.read_csv(tmp_path / "episodes.csv")) == 2 * count
    (tmp_path / "results.tex").write_text("mine")
    assert "results.tex" in toy.call("evaluate", toy.trained, f"--out={tmp_path}", status=2).stderr
    assert {(tmp_path / name).read_text() for name in ("notes.txt", "results.tex")} == {"mine"}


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
@pytest.mark.parametrize("name", ["drone", "push"])
def test_bad_input_is_refused_in_a_line_before_any_work(
    request, name, tmp_path, script, flag, cause
):
    message = request.getfixturevalue(name).call(script, tmp_path / "run", flag, status=2).stderr
    assert cause in message and len(message.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("script", ["train_wm", "evaluate", "demo", "reproduce", "sweep"])
def test_help_fits_a_screen_and_needs_no_jax(script):
    command = [sys.executable, "-X", "importtime", "-m", f"experiments.{script}", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--workdir" in done.stdout and len(done.stdout.splitlines()) < 30
    assert not re.search(r"\| +jax$", done.stderr, re.MULTILINE)
