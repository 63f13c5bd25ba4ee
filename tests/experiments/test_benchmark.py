"""The benchmark's bookkeeping and its NumPy peer. No test here depends on a time."""

import json
import sys

import pytest

from experiments.benchmarks import race


def test_a_row_takes_the_fastest_peer_and_flags_worse_plans():
    results = [
        race.Result(race.OURS, "bfloat16", 1.0, 9.0, 10.3),
        race.Result(race.OURS, "float32", 2.0, 9.0, 10.0),
        race.Result("slow", "float32", 8.0, 0.0, 10.0),
        race.Result("fast", "bfloat16", 3.0, 0.0, 10.0),
    ]
    row = race.row("name", results)
    assert (row["peer"], row["ratio"], row["float32_ratio"]) == ("fast", 3.0, 4.0)
    assert not row["equal_quality"]


@pytest.mark.slow
def test_it_plans_as_well_as_numpy_and_reports_a_missing_peer(
    scripts, drone, tmp_path, monkeypatch
):
    out = tmp_path / "speed.json"
    for module in ("pybullet", "torch"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv(
        "JAX_ENABLE_COMPILATION_CACHE", "true"
    )  # The script sets it; this undoes that.
    monkeypatch.setattr(race, "_TURNS", 1)
    flags = [f"--out={out}", f"--drone={drone.trained}", "--only=cem_integrator_batch,render"]
    printed = scripts.call("benchmark", *flags).stdout
    plans, render = json.loads(out.read_text())
    assert plans["peer"] == "NumPy" and plans["missing"] == ["torch"]
    # The two sides' random draws alone move this by a few percent.
    assert plans["cost_ratio"] == pytest.approx(1, abs=0.05)
    assert (render["peer"], render["ratio"]) == (None, None) and "pybullet is missing" in printed
