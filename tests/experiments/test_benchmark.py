"""The benchmark's bookkeeping and its NumPy peer. No test here depends on a time."""

import json
import subprocess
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


def test_it_plans_as_well_as_numpy_and_reports_a_missing_peer(request, drone, tmp_path):
    root, out = request.config.rootpath, tmp_path / "speed.json"
    hidden = "import sys; sys.modules['pybullet'] = sys.modules['torch'] = None"
    command = [
        sys.executable,
        "-c",
        f"{hidden}; from experiments import benchmark; benchmark.main()",
    ]
    flags = [f"--out={out}", f"--drone={drone.trained}", "--only=cem_integrator_batch,render"]
    printed = subprocess.check_output([*command, *flags], cwd=root, text=True)
    plans, render = json.loads(out.read_text())
    assert plans["peer"] == "NumPy" and plans["missing"] == ["torch"]
    # With 16 samples, the two sides' random draws alone move this by a few percent.
    assert plans["cost_ratio"] == pytest.approx(1, abs=0.1)
    assert (render["peer"], render["ratio"]) == (None, None) and "pybullet is missing" in printed
