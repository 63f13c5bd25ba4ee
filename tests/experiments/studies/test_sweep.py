"""sweep.py, run as a user runs it."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import systems
from experiments.harness import episodes, extensions
from experiments.harness.errors import UserError
from experiments.harness.studies import grid, jobs

OWN = """
import pathlib
import jax.numpy as jnp
from planners import cem

def backwards(settings, cost, state, key, constrain):
    actions = constrain(jnp.full_like(state.warm_start, -9.0)[None])
    return state, cem.Info(actions=actions[0], cost=0.0, failed=False, candidates=actions)

def fragile(positions, actions, weight):
    (pathlib.Path(__file__).parent / "present").read_text()
    return (positions**2).sum((1, 2))
"""
PLANNER = ("--config.eval.agents=planner", "--config.eval.batch_size=6", "--config.eval.episodes=6")


def outcomes(folder):
    return pd.read_csv(Path(folder) / "episodes.csv")[["episode", "outcome", "steps"]]


def test_64_settings_compile_once_and_a_cell_agrees_with_evaluate(
    scripts, toy, sweep_file, tmp_path
):
    run, out = toy.copy(tmp_path), tmp_path / "out"
    planner = {"initial_std": (0.1, 0.3, 0.5, 1.0), "effort_weight": (0.0, 0.1, 1.0, 100.0)}
    config = sweep_file(toy.config, planner=planner, env={"radius": (0.01, 0.1, 0.2, 0.5)})
    flags = (f"--workdir={run}", *PLANNER)
    (out / "figures").mkdir(parents=True)
    (out / "figures/curve.pdf").touch()
    done = scripts.run("sweep", config, *flags, f"--out={out}", JAX_LOG_COMPILES="1")
    assert done.stderr.count("Compiling jit(_whole_ticks)") == 1
    assert "0 of 1 runs to train" in done.stdout and "device: " in done.stdout
    rows = pd.read_csv(out / "episodes.csv")
    swept = ["planner.initial_std", "planner.effort_weight", "env.radius"]
    counts = rows.groupby(swept)["success"].agg(["sum", "size"])
    assert len(counts) == 64 and set(counts["size"]) == {6} and {0, 6} <= set(counts["sum"])
    for cell in json.loads((out / "summary.json").read_text())["cells"]:
        assert cell["success"]["count"] == counts.loc[tuple(map(cell.get, swept)), "sum"]
    assert {path.stem for path in out.glob("figures/*.pdf")} == {"heat_maps", "time", "curve"}

    point = dict(zip(swept, (0.3, 0.1, 0.2), strict=True))
    fixed = (f"--config.{name}={value}" for name, value in point.items())
    toy.call("evaluate", run, *PLANNER, *fixed, f"--out={tmp_path}/alone")
    cell, alone = (
        rows[(rows[swept] == list(point.values())).all(axis=1)],
        outcomes(tmp_path / "alone"),
    )
    pd.testing.assert_frame_equal(cell[alone.columns].reset_index(drop=True), alone)
    assert "and 0 episodes to play" in scripts.call("sweep", config, *flags).stdout


@pytest.mark.parametrize("name", ["cem", "budget", "push"])
def test_a_bundled_sweep_has_a_program_for_each_shape_and_no_more(tmp_path, name):
    study = grid.load(f"sweeps/{name}", {}, systems.schema, tmp_path)
    cells = [line.cell for line in study.tables[0].lines]
    programs = {job.program() for job in jobs.jobs_of(study, tmp_path, systems.load, "cpu", 64)}
    shaping = ("planner.name", "planner.samples", "planner.horizon", "planner.rounds", "env.task")
    shapes = {(cell.agent, *map(cell.settings.get, shaping)) for cell in cells}
    assert len(programs) == len(shapes) and (name != "cem" or (len(cells), len(shapes)) == (64, 1))


def test_one_device_and_four_agree(scripts, toy, sweep_file, tmp_path):
    assert_devices_agree(
        scripts, toy, sweep_file(toy.config, env={"radius": (0.1, 0.2)}), tmp_path, *PLANNER
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "field"), [("drone", "filter_gain"), ("push", "margin_m")])
def test_they_agree_for_each_robot(request, scripts, sweep_file, tmp_path, name, field):
    own = {
        "drone": "eval.agents=oracle eval.batch_size=6 eval.episodes=6",
        "push": "planner.samples=16 env.task=crossing eval.agents=cavin"
        " eval.episodes=4 eval.batch_size=8",
    }
    config = sweep_file(name, planner={field: (0.02, 0.1)})
    flags = (f"--config.{each}" for each in own[name].split())
    assert_devices_agree(scripts, request.getfixturevalue(name), config, tmp_path, *flags)


def assert_devices_agree(scripts, project, config, folder, *flags):
    for count in (1, 4):
        places = (f"--workdir={project.copy(folder / str(count))}", f"--out={folder}/out{count}")
        forced = f"{os.environ['XLA_FLAGS']} --xla_force_host_platform_device_count={count}"
        done = scripts.run("sweep", config, *places, *flags, XLA_FLAGS=forced)
    assert "device: 4 × cpu" in done.stdout
    assert outcomes(folder / "out1")["outcome"].equals(outcomes(folder / "out4")["outcome"])


def test_a_failed_job_is_named_and_rerun_and_agrees_with_a_local_sweep(
    scripts, toy, sweep_file, tmp_path
):
    own, run = tmp_path / "own.py", toy.copy(tmp_path)
    own.write_text(OWN)
    config = sweep_file(toy.config, planner={"cost": ("default", f"{own}:fragile")})
    flags = ("sweep", config, f"--workdir={run}", *PLANNER)
    failed = scripts.call(*flags, "--cluster=local", status=1).stderr
    assert "1 of 2 jobs failed" in failed and "own.py, line 11: FileNotFoundError" in failed
    assert "planner.cost=default" not in failed and not list(run.glob("sweeps/*/eval/*/*.csv"))

    (tmp_path / "present").touch()
    done = scripts.call(*flags, "--cluster=local", f"--out={tmp_path}/jobs")
    assert "and 6 episodes to play" in done.stdout
    scripts.call(*flags, "--workers=1", f"--out={tmp_path}/here")
    assert outcomes(tmp_path / "jobs").equals(outcomes(tmp_path / "here"))


@pytest.mark.parametrize("damage", ["rows", "digit", "timing"])
def test_a_damaged_block_is_played_again(scripts, toy, sweep_file, tmp_path, damage):
    run, config = toy.copy(tmp_path), sweep_file(toy.config, env={"radius": (0.1, 0.2)})
    flags = ("sweep", config, f"--workdir={run}", *PLANNER)
    scripts.call(*flags, f"--out={tmp_path}/whole")
    path = min(run.glob(f"sweeps/*/cells/*/{'cost.json' if damage == 'timing' else '*.csv'}"))
    text = path.read_text()
    path.write_text("".join(text.splitlines(True)[:-2]) if damage == "rows" else text[:-4])
    printed = scripts.call(*flags, f"--out={tmp_path}/again").stdout
    assert f"and {0 if damage == 'timing' else 6} episodes to play" in printed
    whole, again = ((tmp_path / name / "episodes.csv").read_text() for name in ("whole", "again"))
    assert whole == again


def test_rows_are_played_again_when_their_run_has_been_trained_again(
    scripts, toy, sweep_file, tmp_path
):
    flags = ("sweep", sweep_file(toy.config, env={"radius": (0.1,)}), f"--workdir={tmp_path}/sweep")
    scripts.call(*flags, *PLANNER)
    shutil.rmtree(tmp_path / "sweep/runs")
    assert "and 6 episodes to play" in scripts.call(*flags, *PLANNER).stdout


def test_a_raised_batch_is_never_larger_than_the_episodes_that_fill_it(
    scripts, toy, sweep_file, tmp_path, monkeypatch
):
    batches, play = [], episodes.play

    def counted(system, configs, params, name, blocks, slots, **more):
        batches.append((episodes.count(blocks), slots))
        play(system, configs, params, name, blocks, slots, **more)

    monkeypatch.setattr(episodes, "play", counted)
    config = sweep_file(toy.config, planner={"samples": (8, 16)}, env={"radius": (0.1, 0.2)})
    flags = (*PLANNER, "--config.eval.batch_size=4096", "--workers=1")
    scripts.call("sweep", config, f"--workdir={toy.copy(tmp_path)}", *flags)
    assert batches == [(12, 12), (12, 12)]


def test_a_users_planner_acts_and_an_edit_of_it_is_never_missed(toy, tmp_path):
    own, run = tmp_path / "own.py", toy.copy(tmp_path)
    flags = (*PLANNER, f"--config.planner.name={own}:backwards", "--config.env.radius=0.5")
    for source, outcome in ((OWN, "success"), (OWN.replace("-9.0", "0.0"), "timeout")):
        own.write_text(source)
        toy.run("evaluate", run, *flags, f"--out={tmp_path}/out")
        assert set(outcomes(tmp_path / "out")["outcome"]) == {outcome}
    assert "outcome: timeout" in toy.call("demo", run, *flags, f"--out={tmp_path}/own.gif").stdout


def test_an_edit_of_a_package_that_a_cost_imports_late_is_never_missed(
    scripts, toy, sweep_file, tmp_path
):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/__init__.py").touch()
    (tmp_path / "own.py").write_text(
        "def cost(positions, *rest):\n    from parts.goal import X\n"
        "    return ((positions - X) ** 2).sum((1, 2))\n"
    )
    config = sweep_file(toy.config, env={"radius": (0.3,)})
    flags = ("sweep", config, f"--workdir={toy.copy(tmp_path)}", "--config.planner.cost=own:cost")
    for goal, outcome in ((0, "success"), (55, "timeout")):
        (tmp_path / "parts/goal.py").write_text(f"X = {goal}\n")
        scripts.run(*flags, *PLANNER, f"--out={tmp_path}/out", cwd=tmp_path)
        assert set(outcomes(tmp_path / "out")["outcome"]) == {outcome}


def test_seeds_and_training_settings_make_runs_of_their_own(tmp_path):
    study = grid.load(
        "sweeps/cem", {"grid.seed": "0,1", "planner.initial_std": "0.2"}, systems.schema, tmp_path
    )
    cells = [line.cell for line in study.tables[0].lines]
    assert len(cells) == 32 and {cell.settings["planner.initial_std"] for cell in cells} == {0.2}
    assert {tuple(cell.deal().items()) for cell in cells} == {((s, range(20)),) for s in (0, 1)}
    assert {cell.settings["eval.split"] for cell in cells} == {"val"}


def test_values_need_to_agree_only_within_each_cell(tmp_path):
    overrides = {"planner.samples": 4, "grid.planner.elites": np.arange(1, 3)}
    assert len(grid.load("sweeps/cem", overrides, systems.schema, tmp_path).tables[0].lines) == 128


def test_a_users_function_is_checked(tmp_path):
    (tmp_path / "own.py").write_text("def cost(x): return x\n")
    with pytest.raises(UserError, match="must return one cost for each sample"):
        extensions.resolve(f"{tmp_path}/own.py:cost", {}, extensions.COSTS)(np.ones((4, 8)))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"grid.planner.smaples": "8,16"}, "Did you mean 'planner.samples'"),
        ({"grid.planner.samples": "8,many"}, "whole number"),
        ({"grid.planner.samples": "4,16"}, "cannot exceed"),
        ({"grid.eval.episodes": "8,16"}, "cannot be swept"),
        ({"grid.seed": ",".join(map(str, range(100)))}, "6,400 cells"),
        ({"planner.name": "nowhere.py:plan"}, "No file or module 'nowhere.py'"),
        ({"planner.cost": "cheap"}, "module:name"),
        ({"eval.batch_size": "65536", "planner.samples": "4096"}, "imagined steps"),
    ],
)
def test_a_bad_grid_is_refused(tmp_path, overrides, cause):
    with pytest.raises(UserError, match=cause):
        grid.load("sweeps/cem", overrides, systems.schema, tmp_path)
