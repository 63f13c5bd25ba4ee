"""reproduce.py, run as a user runs it."""

import json
import signal
import time
from pathlib import Path

import pandas as pd
import pytest

from experiments import systems
from experiments.harness import provenance
from experiments.harness.studies import jobs, spec

HOSTILE = r"<b>$\frac$ | 50%"
BUNDLED = sorted(path.stem for path in (provenance.ROOT / "configs/tables").glob("[!_]*.py"))


def assert_every_cell_is_filled(config, workdir, run):
    printed = run("reproduce", f"--config={config}", f"--workdir={workdir}", "--config.quick=True")
    assert "QUICK RUN" in printed.stdout and "QUICK RUN" in (workdir / "report.html").read_text()
    (out,) = (workdir / "eval").iterdir()
    summary = json.loads((out / "summary.json").read_text())
    for table in spec.load(config, {}, systems.schema).tables:
        stem = out / "tables" / f"{table.name}-quick"
        assert all(stem.with_suffix(suffix).exists() for suffix in (".md", ".csv", ".tex"))
        assert (out / "figures" / f"{stem.name}.pdf").read_bytes().startswith(b"%PDF")
        if not table.diagnostic:
            lines = summary.get(f"{table.name}-lines-quick", summary[stem.name])
            assert len(lines) == len(table.lines)
            assert all(line["success"]["total"] >= 2 for line in lines)
    return summary


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["drone", "push"])
def test_a_robots_quick_run_fills_every_cell(scripts, tmp_path, robot):
    assert_every_cell_is_filled(f"tables/{robot}", tmp_path, scripts.run)


def test_a_quick_run_fills_every_kind_of_table_and_says_what_it_is(
    scripts, toy, table_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "0")  # The script would set it for good.
    monkeypatch.setattr("experiments.harness.workers.default_count", lambda: 1)
    cells = [
        {"config": toy.config, "label": {"radius": x}, "overrides": {"env.radius": x}}
        for x in (0.1, 0.3)
    ]
    path = table_file(
        {"name": "listed", "cells": cells[:1]},
        {"name": "grid", "cells": cells, "across": "radius", "timed": True},
        {"name": "gain", "cells": cells[:1], "diagnostic": "gain", "across": "axis"},
        seeds=2,
    )
    summary = assert_every_cell_is_filled(path, tmp_path / "run", scripts.call)
    assert summary["gain-quick"][0]["x"] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("name", [name for name in BUNDLED if name not in ("outside", "relations")])
def test_every_cell_of_a_bundled_table_makes_its_agent_and_stages(name):
    study = spec.load(f"tables/{name}", {"quick": True}, systems.schema)
    for job in jobs.jobs_of(study, Path(), systems.load, "cpu", 64):
        assert job.program() and (job.numbers or job.diagnosed)
        needed = set(job.run.schema.agents[job.key["agent"]])
        # Cloning may lack a selector, and only a user's model gives the indoor drone this stage.
        indoors = job.run.settings["system"] in ("drone", "drone.relations")
        optional = {"dynamics"} if indoors else {"selector"}
        assert needed - {stage.name for stage in job.stages} <= optional


def test_a_users_table_survives_kills_and_agrees_with_a_plain_run(
    scripts, table_file, toy, tmp_path
):
    cell = {"config": toy.config, "label": HOSTILE}
    path = table_file({"name": "mine", "cells": [cell]}, seeds=2, eval={"episodes": 8})
    workdir = tmp_path / "run"
    command = ("reproduce", f"--config={path}", f"--workdir={workdir}")
    for moment, workers in (("runs/*/checkpoints/*/[0-9]*", 2), ("cells/*/[0-9]*.csv", 1)):
        with scripts.start(*command, f"--workers={workers}") as process:
            while not list(workdir.glob(moment)):
                assert process.poll() is None, process.communicate()
                time.sleep(0.005)
            process.kill()
            # The pipe closes only when the workers have gone too.
            assert "runs to train" in process.communicate()[0]
        assert process.returncode == -signal.SIGKILL
    assert "To do: 0 of 2 runs to train" in scripts.call(*command, "--workers=1").stdout
    assert "and 0 episodes to play" in scripts.call(*command).stdout

    rows = pd.read_csv(workdir / "eval/val/episodes.csv")
    assert rows.groupby("agent")["seed"].agg(list).tolist() == [[0] * 4 + [1] * 4] * 2
    plain = pd.read_csv(toy.trained / "eval/val/episodes.csv")
    first_seed = rows.loc[rows["seed"] == 0, plain.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(first_seed, plain, check_dtype=False)
    assert "<b>" not in (workdir / "report.html").read_text()

    made, rebuilt = workdir / "eval/val/tables", workdir / "eval/rebuilt/tables"
    table_file({"name": "stale", "cells": [cell]}, seeds=2, eval={"episodes": 8})
    scripts.call(*command, f"--rows={made.parent}")
    table_file({"name": "mine", "cells": [cell]}, seeds=2, eval={"episodes": 8})
    scripts.call(*command, f"--rows={made.parent}")
    assert {file.name: file.read_text() for file in rebuilt.iterdir()} == {
        file.name: file.read_text() for file in made.iterdir()
    }

    rows[:-1].to_csv(made.parent / "episodes.csv", index=False)
    assert "7 of the 8 episodes" in scripts.call(*command, f"--rows={made.parent}", status=2).stderr


def test_a_folder_without_rows_is_refused(scripts, tmp_path):
    flags = ("--config=tables/drone", f"--workdir={tmp_path}/run", f"--rows={tmp_path}")
    assert (
        "does not hold a table's saved rows" in scripts.call("reproduce", *flags, status=2).stderr
    )
