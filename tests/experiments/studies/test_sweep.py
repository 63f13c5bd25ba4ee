"""sweep.py, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import systems
from experiments.harness import extensions
from experiments.harness.errors import UserError
from experiments.harness.studies import grid

pytestmark = pytest.mark.xdist_group("sweep")

OWN = """
import pathlib
import jax.numpy as jnp
from planners import cem, reaching

def backwards(settings, cost, state, key, constrain):
    actions = constrain(jnp.zeros_like(state.warm_start).at[:, 0].set(-9.0)[None])
    return state, cem.Info(actions=actions[0], cost=0.0, failed=False, candidates=actions)

def fragile(*arguments):
    (pathlib.Path(__file__).parent / "present").read_text()
    return reaching.plan_cost(*arguments)
"""
FLOWN = ("--config.eval.agents=oracle", "--config.eval.batch_size=6", "--config.eval.episodes=6")


def script(request, name, *flags, status=0, **environment):
    command = [sys.executable, request.config.rootpath / f"experiments/{name}.py", *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def sweep_file(folder, base="drone", **planner):
    path = folder / "mine.py"
    config = {"base": base, "grid": {"planner": planner}}
    path.write_text(
        f"from ml_collections import ConfigDict\ndef get_config(): return ConfigDict({config!r})"
    )
    return f"--config={path}"


def outcomes(folder):
    return pd.read_csv(Path(folder) / "episodes.csv")[["episode", "outcome", "steps"]]


def test_64_settings_compile_once_and_a_cell_agrees_with_evaluate(request, drone, tmp_path):
    run, out = drone.copy(tmp_path), tmp_path / "out"
    flags = (f"--workdir={run}", *FLOWN)
    (out / "figures").mkdir(parents=True)
    (out / "figures/mine.pdf").touch()
    done = script(
        request, "sweep", "--config=sweeps/cem", *flags, f"--out={out}", JAX_LOG_COMPILES="1"
    )
    assert done.stderr.count("Compiling jit(_whole_ticks)") == 1
    assert "0 of 1 runs to train" in done.stdout and "device: " in done.stdout
    rows = pd.read_csv(out / "episodes.csv")
    swept = ["planner.initial_std", "planner.smoothness_weight", "planner.stop_radius_m"]
    counts = rows.groupby(swept)["success"].agg(["sum", "size"])
    assert len(counts) == 64 and set(counts["size"]) == {6} and {0, 6} <= set(counts["sum"])
    for cell in json.loads((out / "summary.json").read_text())["cells"]:
        assert cell["success"]["count"] == counts.loc[tuple(map(cell.get, swept)), "sum"]
    assert {path.stem for path in out.glob("figures/*.pdf")} == {"heat_maps", "time", "mine"}

    point = dict(zip(swept, (0.1, 5.0, 0.45), strict=True))
    fixed = (f"--config.{name}={value}" for name, value in point.items())
    script(request, "evaluate", "--config=drone", *flags, *fixed, f"--out={tmp_path}/alone")
    cell, alone = rows[(rows[swept] == point.values()).all(axis=1)], outcomes(tmp_path / "alone")
    assert cell["outcome"].tolist() == alone["outcome"].tolist()
    assert (cell["steps"].to_numpy() - alone["steps"]).abs().max() <= 2
    assert (
        "and 0 episodes to play" in script(request, "sweep", "--config=sweeps/cem", *flags).stdout
    )


@pytest.mark.parametrize(
    ("project", "field"), [("drone", "filter_gain"), ("push", "margin_m")], indirect=["project"]
)
def test_one_device_and_four_agree(request, project, field, tmp_path):
    config = sweep_file(tmp_path, project.system, **{field: (0.02, 0.1)})
    flags = FLOWN
    if project.system == "push":
        own = ("planner.samples=16", "env.task=crossing", "eval.agents=cavin", "eval.episodes=4")
        flags = (*(f"--config.{each}" for each in own), "--config.eval.batch_size=8")
    for count in (1, 4):
        run, forced = (
            project.copy(tmp_path / str(count)),
            f"--xla_force_host_platform_device_count={count}",
        )
        out = f"--out={tmp_path}/out{count}"
        done = script(request, "sweep", config, f"--workdir={run}", *flags, out, XLA_FLAGS=forced)
    assert "device: 4 × cpu" in done.stdout
    assert outcomes(tmp_path / "out1")["outcome"].equals(outcomes(tmp_path / "out4")["outcome"])


def test_a_failed_job_is_named_and_rerun_and_agrees_with_a_local_sweep(request, drone, tmp_path):
    own, run = tmp_path / "own.py", drone.copy(tmp_path)
    own.write_text(OWN)
    config = sweep_file(tmp_path, cost=("default", f"{own}:fragile"))
    flags = ("sweep", config, f"--workdir={run}", *FLOWN)
    failed = script(request, *flags, "--cluster=local", status=1).stderr
    assert "1 of 2 jobs failed" in failed and "own.py:fragile, line 11: FileNotFoundError" in failed
    assert "planner.cost=default" not in failed and not list(run.glob("sweeps/*/eval/*/*.csv"))

    (tmp_path / "present").touch()
    done = script(request, *flags, "--cluster=local", f"--out={tmp_path}/jobs")
    assert "and 6 episodes to play" in done.stdout
    script(request, *flags, "--workers=1", f"--out={tmp_path}/here")
    assert outcomes(tmp_path / "jobs").equals(outcomes(tmp_path / "here"))


def test_a_users_planner_flies_and_an_edit_of_it_is_never_missed(request, drone, tmp_path):
    own, run = tmp_path / "own.py", drone.copy(tmp_path)
    flags = ("--config=drone", f"--workdir={run}", *FLOWN, f"--config.planner.name={own}:backwards")
    for source, outcome in ((OWN, "out_of_bounds"), (OWN.replace("-9.0", "0.0"), "timeout")):
        own.write_text(source)
        script(request, "evaluate", *flags, f"--out={tmp_path}/out")
        assert set(outcomes(tmp_path / "out")["outcome"]) == {outcome}
    shown = script(request, "demo", *flags, "--agent=oracle", f"--out={tmp_path}/own.gif")
    assert "outcome: timeout" in shown.stdout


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


def test_a_users_function_is_checked_and_followed_into_its_imports(tmp_path):
    (tmp_path / "own.py").write_text("from beside import cost\n")
    seen = set()
    for source in ("def cost(x): return x\n", "def cost(x): return 2 * x\n"):
        (tmp_path / "beside.py").write_text(source)
        seen.add(extensions.fingerprint.__wrapped__(f"{tmp_path}/own.py"))
    assert len(seen) == 2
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
