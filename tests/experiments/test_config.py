from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import systems
from experiments.harness import config
from experiments.harness.errors import UserError


def own_config(tmp_path, line):
    path = tmp_path / "mine.py"
    path.write_text(
        f"from configs import drone\ndef get_config():\n    c = drone.get_config()\n    {line}\n "
        "   return c\n"
    )
    return str(path)


@pytest.mark.parametrize(
    ("overrides", "workdir"),
    [
        ({}, "runs/drone"),
        ({"seed": "0", "eval.episodes": "7", "planner.samples": "32"}, "runs/drone"),
        ({"train.steps": "1e3", "seed": "1"}, "runs/drone-seed=1-train.steps=1000"),
    ],
)
def test_only_training_overrides_make_a_new_workdir(overrides, workdir):
    assert config.load("drone", overrides, systems.schema).default_workdir == Path(workdir)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("c.train.stpes = 5", "Unknown field 'train.stpes' in .*mine.py"),
        ("c.trian.steps = 5", "mine.py, line 4: AttributeError"),
        ("c.eval.episodes = 0", "eval.episodes"),
        ("c.planner.initial_std = float('nan')", "planner.initial_std"),
        ("c.planner.elites = 65", "cannot exceed"),
        ("c.planner.samples, c.planner.horizon = 65536, 200", "the limit is"),
        ("del c.train.steps", "lacks train.steps"),
        ("c.system = 'boat'", "Unknown system"),
        ("c = None", "must define get_config"),
        ("c = = 1", "SyntaxError"),
    ],
)
def test_a_fault_in_a_config_file_is_named(tmp_path, line, cause):
    with pytest.raises(UserError, match=cause):
        config.load(own_config(tmp_path, line), {}, systems.schema)


def test_a_field_that_refers_to_another_follows_its_override(tmp_path):
    path = own_config(tmp_path, "c.train.unroll = c.planner.get_ref('horizon')")
    request = config.load(path, {"planner.horizon": "5"}, systems.schema)
    assert request.settings["train.unroll"] == 5
    assert request.default_workdir == Path("runs/mine-train.unroll=5")


@given(st.text(), st.text())
def test_labels_are_safe_short_and_distinct(first, second):
    labels = [config.label("run", {"data.path": text}, {}) for text in (first, second)]
    assert (labels[0] == labels[1]) == (first == second)
    assert all("/" not in label and len(label.encode()) < 255 for label in labels)


@pytest.mark.parametrize("name", [name for name in systems.NAMES if name != "point_mass"])
def test_the_docs_list_every_field(request, name):
    page = (request.config.rootpath / "docs/configuration.md").read_text()
    fields = (field.replace("data.planner.", "planner.") for field in systems.schema(name).fields)
    assert [field for field in fields if f"`{field}`" not in page] == []
