"""Damage, divergence and restarts."""

import dataclasses
import shutil
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from experiments import systems
from experiments.harness import checkpoints, config, datasets, pipeline, run_folder, train_loop
from experiments.harness.errors import TrainingDivergedError, UserError
from experiments.harness.run_folder import Run
from wm.ensemble import keeping_members_apart


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize("damage", [flip_a_byte, truncate])
@pytest.mark.parametrize("pattern", ["data/00000.npz", "checkpoints/*/60"])
def test_damage_is_named_and_left_in_place_until_it_is_moved_away_and_made_again(
    toy, tmp_path, pattern, damage
):
    run = Run(toy.copy(tmp_path), toy.settings())
    named = min(run.folder.glob(pattern))
    file = max(
        (p for p in [named, *named.rglob("*")] if p.is_file()), key=lambda p: p.stat().st_size
    )
    damage(file)
    damaged = file.read_bytes()
    message = toy.call("train_wm", run.folder, status=2).stderr
    assert f"{named} is damaged" in message and len(message.splitlines()) == 1
    assert file.read_bytes() == damaged
    named.rename(tmp_path / "away")
    toy.call("train_wm", run.folder)
    assert named.exists()
    chex.assert_trees_all_equal(
        *(datasets.read(folder / "data") for folder in (run.folder, toy.trained))
    )
    chex.assert_trees_all_equal(
        pipeline.load_params(systems.load("point_mass"), run), toy.load()[2]
    )


@pytest.mark.parametrize("name", ["episodes.csv", "summary.json", "report.html", "results.md"])
def test_a_damaged_result_is_made_again(toy, tmp_path, name):
    path = toy.copy(tmp_path) / "eval/val" / name
    whole = path.read_text()
    truncate(path)
    toy.call("evaluate", tmp_path / "run")
    assert len(path.read_text()) == pytest.approx(len(whole), rel=0.01)


def test_a_full_disk_is_one_line_and_the_same_command_resumes(toy, tmp_path):
    """A limit on the size of files stands in for it."""
    run = toy.copy(tmp_path)
    shutil.rmtree(run / "checkpoints/dynamics/60")
    limited = (
        "import resource; from experiments import train_wm;"
        " from experiments.harness import checkpoints as c; save = c.save;"
        " c.save = lambda *a: (resource.setrlimit(resource.RLIMIT_FSIZE, (150, -1)), save(*a));"
        " train_wm.main()"
    )
    command = [sys.executable, "-c", limited, *toy.flags(run)]
    done = subprocess.run(command, capture_output=True, text=True)
    *_, message = done.stderr.splitlines()
    assert done.returncode == 2 and "File too large" in message, done.stderr
    assert all(line.startswith(("training", "error")) for line in done.stderr.splitlines())
    assert [path.name for path in (run / "checkpoints/dynamics").iterdir()] == ["40"]
    toy.call("train_wm", run)
    assert checkpoints.steps(run / "checkpoints/dynamics") == [40, 60]


def test_a_non_finite_loss_stops_training_and_keeps_the_last_good_checkpoint(toy, tmp_path):
    # x falls by one a step from 44.5, so step 46 is the first to see it negative.
    def loss(params, data, key):
        return params["x"] + 0 * jax.lax.stop_gradient(jnp.log(params["x"])), {}

    stage = train_loop.Stage(
        "toy", 60, optax.sgd(1.0), lambda key: {"x": jnp.float32(44.5)}, None, loss
    )
    run = Run(tmp_path, toy.settings())
    with pytest.raises(TrainingDivergedError, match="step 46 of stage 'toy'"):
        train_loop.fit(run, stage, None)
    assert checkpoints.steps(run.checkpoint_folder("toy")) == [20, 40]
    assert checkpoints.restore(run.checkpoint_folder("toy"), 40)[0]["x"] == np.float32(4.5)


def test_restart_moves_the_run_aside_whole_and_leaves_other_files(toy, tmp_path):
    folder = toy.copy(tmp_path)
    request = config.load(toy.config, {}, systems.schema)
    request = dataclasses.replace(request, settings=request.settings | {"train.steps": 7})
    (folder / "notes.txt").write_text("mine")
    with run_folder.open_for_training(request, folder, restart=True):
        assert {path.name for path in folder.iterdir()} == {"notes.txt", ".lock"}
    old = run_folder.open_trained(request, tmp_path / "run.old1")
    assert old.settings["train.steps"] == 60  # A named workdir supplies the training settings.
    assert set(pipeline.load_params(systems.load("point_mass"), old)) == {"dynamics"}


def test_a_restart_that_is_refused_leaves_the_run_where_it_was(toy, tmp_path):
    folder = toy.copy(tmp_path)
    (tmp_path / "mine.py").write_text("cost = None\n")
    flags = ("--restart", f"--config.planner.cost={tmp_path}/mine.py:cost")
    refused = toy.call("train_wm", folder, *flags, status=2)
    assert "no function 'cost'" in refused.stderr and "Moved" not in refused.stdout

    request = config.load(toy.config, {}, systems.schema)
    with (
        pytest.raises(UserError, match="later"),
        run_folder.open_for_training(request, folder, restart=True) as run,
    ):
        run.record("cpu")
        raise UserError("A fault that shows only later.")
    assert "training" not in toy.call("train_wm", folder).stderr
    assert not list(tmp_path.glob("run.old*"))


def test_the_default_workdir_must_match_the_config(toy):
    request = config.load(toy.config, {"train.steps": 7}, systems.schema)
    request = dataclasses.replace(request, default_workdir=toy.trained, overridden=frozenset())
    with pytest.raises(UserError, match=r"train\.steps is 60"):
        run_folder.open_trained(request, None)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("report.html", "mine", "not a run"),
        ("config.json", '{"mine": 1}', "is not a run's"),
        (
            "config.json",
            '{"format_version": 99, "source_hash": "", "config": {}}',
            "format version 99",
        ),
    ],
)
def test_a_folder_that_is_not_our_run_is_left_alone(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    request = config.load("drone", {}, systems.schema)
    with (
        pytest.raises(UserError, match=cause),
        run_folder.open_for_training(request, tmp_path, restart=True),
    ):
        pass
    assert (tmp_path / name).read_text() == content


def test_no_member_of_an_ensemble_is_moved_by_anothers_gradient():
    rng, optimiser = np.random.default_rng(0), keeping_members_apart(train_loop.muon(0.01, 2))
    members = {"bias": rng.normal(size=(3, 8)), "kernel": rng.normal(size=(3, 4, 8))}
    gradient = {"params": {"members": jax.tree.map(np.float32, members)}}
    other = jax.tree.map(lambda leaf: np.r_[1 - leaf[:1], leaf[1:]], gradient)
    updates = [
        optimiser.update(each, optimiser.init(gradient), gradient)[0] for each in (gradient, other)
    ]
    for first, second in zip(*map(jax.tree.leaves, updates), strict=True):
        np.testing.assert_allclose(first[1:], second[1:], atol=1e-7)
        assert np.abs(first[0] - second[0]).max() > 1e-4
