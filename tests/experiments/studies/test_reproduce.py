"""reproduce.py, run as a user runs it."""

import json
import signal
import time

import pandas as pd
import pytest

from experiments import systems
from experiments.harness.studies import spec

HOSTILE = r"<b>$\frac$ | 50%"


def finish(process, status=0):
    printed = process.communicate()[0]
    assert process.returncode == status and "Traceback" not in printed, printed
    return printed


@pytest.mark.parametrize("robot", ["drone", "push"])
def test_a_quick_run_fills_every_cell_and_says_what_it_is(reproduce, tmp_path, robot):
    printed = finish(reproduce(f"tables/{robot}", tmp_path, "--config.quick=True"))
    assert "QUICK RUN" in printed and "QUICK RUN" in (tmp_path / "report.html").read_text()
    (out,) = (tmp_path / "eval").iterdir()
    summary = json.loads((out / "summary.json").read_text())
    for table in spec.load(f"tables/{robot}", {}, systems.schema).tables:
        stem = out / "tables" / f"{table.name}-quick"
        assert all(stem.with_suffix(suffix).exists() for suffix in (".md", ".csv", ".tex"))
        assert (out / "figures" / f"{stem.name}.pdf").read_bytes().startswith(b"%PDF")
        if not table.diagnostic:
            lines = summary.get(f"{table.name}-lines-quick", summary[stem.name])
            assert len(lines) == len(table.lines)
            assert all(line["success"]["total"] >= 2 for line in lines)


def test_a_users_table_survives_kills_and_agrees_with_a_plain_run(
    reproduce, table_file, drone, tmp_path
):
    tiny = {
        name: value
        for name, value in drone.settings().items()
        if name not in ("system", *spec.FIELDS)
    }
    cell = {"config": "drone", "overrides": tiny, "label": HOSTILE}
    path = table_file({"name": "mine", "cells": [cell]}, seeds=2, eval={"episodes": 8})
    workdir = tmp_path / "run"
    for moment in ("runs/*/checkpoints/*/20", "cells/*/[0-9]*.csv"):
        with reproduce(path, workdir, "--workers=2") as process:
            while not list(workdir.glob(moment)):
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.005)
            process.kill()
            # The pipe closes only when the workers have gone too.
            assert "runs to train" in finish(process, -signal.SIGKILL)
    assert "To do: 0 of 2 runs to train" in finish(reproduce(path, workdir))
    assert "and 0 episodes to play" in finish(reproduce(path, workdir))

    rows = pd.read_csv(workdir / "eval/val/episodes.csv")
    assert rows.groupby("agent")["seed"].agg(list).tolist() == [[0] * 4 + [1] * 4] * 2
    plain = pd.read_csv(drone.trained / "eval/val/episodes.csv")
    first_seed = rows.loc[rows["seed"] == 0, plain.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(first_seed, plain, check_dtype=False)
    assert "<b>" not in (workdir / "report.html").read_text()

    made, rebuilt = workdir / "eval/val/tables", workdir / "eval/rebuilt/tables"
    rebuilt.mkdir(parents=True)
    (rebuilt / "stale.md").touch()
    finish(reproduce(path, workdir, f"--rows={workdir}/eval/val"))
    assert {file.name: file.read_text() for file in rebuilt.iterdir()} == {
        file.name: file.read_text() for file in made.iterdir()
    }


def test_a_folder_without_rows_is_refused(reproduce, tmp_path):
    printed = finish(reproduce("tables/drone", tmp_path / "run", f"--rows={tmp_path}"), status=2)
    assert "does not hold a table's saved rows" in printed
