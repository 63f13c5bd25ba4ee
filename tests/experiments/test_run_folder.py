"""Damage, divergence and restarts."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from experiments import systems
from experiments.harness import checkpoints, config, pipeline, run_folder, train_loop
from experiments.harness.errors import TrainingDivergedError, UserError
from experiments.harness.run_folder import Run


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize("damage", [flip_a_byte, truncate])
@pytest.mark.parametrize("pattern", ["data/00000.npz", "checkpoints/*/60"])
def test_damage_is_named_and_left_in_place(project, tmp_path, pattern, damage):
    run = Run(project.copy(tmp_path), project.settings())
    named = min(run.folder.glob(pattern))
    file = max(
        (p for p in [named, *named.rglob("*")] if p.is_file()), key=lambda p: p.stat().st_size
    )
    damage(file)
    damaged = file.read_bytes()
    message = project.run("train_wm", run.folder, status=2).stderr
    assert f"{named} is damaged" in message and len(message.splitlines()) == 1
    assert file.read_bytes() == damaged


def test_a_non_finite_loss_stops_training_and_keeps_the_last_good_checkpoint(drone, tmp_path):
    # x falls by one a step from 44.5, so step 46 is the first to see it negative.
    def loss(params, data, key):
        return params["x"] + 0 * jax.lax.stop_gradient(jnp.log(params["x"])), {}

    stage = train_loop.Stage(
        "toy", 60, optax.sgd(1.0), lambda key: {"x": jnp.float32(44.5)}, None, loss
    )
    run = Run(tmp_path, drone.settings())
    with pytest.raises(TrainingDivergedError, match="step 46 of stage 'toy'"):
        train_loop.fit(run, stage, None)
    assert checkpoints.steps(run.checkpoint_folder("toy")) == [20, 40]
    assert checkpoints.restore(run.checkpoint_folder("toy"), 40)[0]["x"] == np.float32(4.5)


def test_restart_moves_the_run_aside_whole_and_leaves_other_files(drone, tmp_path):
    folder, request = drone.copy(tmp_path), config.load("drone", {}, systems.schema)
    (folder / "notes.txt").write_text("mine")
    with run_folder.open_for_training(request, folder, restart=True):
        assert {path.name for path in folder.iterdir()} == {"notes.txt", ".lock"}
    old = run_folder.open_trained(request, tmp_path / "run.old1")
    assert old.settings["train.steps"] == 60  # A named workdir supplies the training settings.
    assert set(pipeline.load_params(systems.load("drone"), old)) == {"world_model", "selector"}


def test_the_default_workdir_must_match_the_config(drone):
    request = dataclasses.replace(
        config.load("drone", {}, systems.schema), default_workdir=drone.trained
    )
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
