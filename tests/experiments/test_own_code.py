"""Which of a user's files a result is tied to."""

import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from experiments.harness import extensions, own_code


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(**texts):
        for name, text in texts.items():
            Path(f"{name}.py").write_text(text)

    return write


def test_training_is_tied_to_a_helper_that_environments_share_and_not_to_a_cost(write):
    write(first="import shared_physics", second="import shared_physics", shared_physics="")
    write(my_cost="def get_config(): pass\ndef cost(): pass")
    extensions.load("first.py"), extensions.load("second.py")
    extensions.resolve("my_cost.py:cost", {}, extensions.COST)
    trained = own_code.training_stamp({"second.py"})["files"]
    assert "shared_physics.py" in trained and "my_cost.py" not in trained
    assert "my_cost.py" in own_code.training_stamp({"my_cost.py"})["files"]


def test_files_that_are_read_are_watched_and_those_that_are_written_are_not(write):
    Path("out").mkdir()
    for name in ("robot.xml", "trace.json", "out/config.json"):
        Path(name).write_text('{"source_hash": 0}' if "out" in name else "{}")
    write(robot='NAMES = "robot.xml", "config.json"\nopen("trace.json", "w").close()')
    extensions.load("robot.py")
    taken = own_code.stamp()
    assert set(taken["files"]) == {"robot.py", "robot.xml"} and not own_code.changes(taken)
    Path("robot.xml").write_text("edited")
    assert own_code.changes(taken) == ["robot.xml"]


# The example in the first release's manual.
TRANSPOSED = """
def transposed(settings, cost, state, key, constrain):
    noise = jax.random.normal(key, (*state.warm_start.T.shape, settings.samples))
    proposals = state.warm_start.T[..., None] + settings.initial_std * noise
    candidates, costs = cem.score(cost, constrain, proposals)
    return cem.conclude(candidates[..., costs.argmin()].T, candidates, costs)
"""


def test_the_manuals_planners_run_and_take_their_options(request, toy, tmp_path):
    page = (request.config.rootpath / "docs/sweeps.md").read_text()
    (example,) = re.findall(r"```python\n(# mine.py.*?)```", page, re.DOTALL)
    (tmp_path / "mine.py").write_text(example + TRANSPOSED)

    def successes(name, *flags):
        own = f"--config.planner.name={tmp_path}/mine.py:{name}", "--config.eval.agents=planner"
        toy.call("evaluate", toy.trained, *own, *flags, f"--out={tmp_path}/out")
        return pd.read_csv(tmp_path / "out/episodes.csv")["success"].sum()

    assert successes("transposed") >= 3 and successes("random_shooting") >= 3
    assert successes("random_shooting", "--config.planner.options.widen=0") == 0
