from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import systems
from experiments.harness.errors import UserError
from experiments.harness.studies import jobs, spec

EXPERT = {"config": "drone", "overrides": {"eval.agents": "expert"}}


def load(name, **overrides):
    return spec.load(name, overrides, systems.schema)


@given(st.integers(1, 300), st.integers(1, 7))
def test_seeds_share_the_episodes_evenly_and_split_no_pair(episodes, seeds):
    cell = spec.Cell("", {"eval.episodes": episodes, "seed": 3}, systems.schema("drone"), seeds)
    dealt = cell.deal()
    assert [number for own in dealt.values() for number in own] == list(range(episodes))
    assert set(dealt) <= set(range(3, 3 + seeds))
    assert all(own[0] % 2 == 0 and len(own) < episodes / seeds + 3 for own in dealt.values())


def test_cells_with_equal_training_share_a_run_and_equal_cells_a_job():
    work = jobs.jobs_of(load("tables/push"), Path(), systems.load, "cpu", 64)
    assert len({job.run.folder for job in work}) == 3 + 1  # Our seeds, and the published recipe.
    # Our recipe: 6 cells, 4 more object counts, and 2 more sample counts on 3 tasks.
    assert len(work) == 3 * 5 * (6 + 4 + 6) + 4 * 6


def test_the_command_line_sets_the_scale_of_every_cell():
    study = load("tables/push", **{"eval.episodes": "1000", "seeds": "5", "train.steps": "7"})
    cells = {table.name: table.lines[0].cell for table in study.tables}
    assert [len(own) for own in cells["ours"].deal().values()] == [200] * 5
    assert cells["published"].deal() == {0: range(500)}
    assert {cell.settings["train.steps"] for cell in cells.values()} == {7}


def test_a_label_stays_true_under_an_override():
    for robot, field, value, table, label in (
        ("push", "planner.samples", "256", "samples", "samples"),
        ("drone", "data.scenes", "7", "scenes", "scenes"),
    ):
        study = load(f"tables/{robot}", **{field: value})
        (lines,) = (each.lines for each in study.tables if each.name == table)
        assert all(x.labels[label] in (x.cell.settings[field], "fresh") for x in lines)
        cells = [line.cell for each in study.tables for line in each.lines]
        assert len({str(c.key) for c in cells}) == len({str((c.key, c.settings)) for c in cells})


def test_a_diagnostic_takes_one_learned_agent_of_a_cell(table_file):
    table = {"name": "t", "cells": [{"config": "drone"}], "diagnostic": "rollouts"}
    (table,) = load(table_file(table | {"across": "seconds"})).tables
    assert [line.cell.agent for line in table.lines] == ["integrator"]


def test_a_quick_run_keeps_apart_from_the_real_one():
    real, quick = load("tables/drone"), load("tables/drone", quick="True")
    assert real.default_workdir == Path("runs/tables/drone") != quick.default_workdir
    assert (real.eval_name, quick.eval_name) == ("test", "test-quick")
    assert [[line.labels for line in table.lines] for table in quick.tables] == [
        [line.labels for line in table.lines] for table in real.tables
    ]


def test_a_cell_may_name_a_config_beside_the_table(table_file, tmp_path):
    (tmp_path / "slow.py").write_text(
        "from configs import drone\ndef get_config():\n"
        "    c = drone.get_config()\n    c.planner.rounds = 9\n    return c\n"
    )
    (table,) = load(table_file({"name": "t", "cells": [{"config": "slow.py"}]})).tables
    assert {line.cell.settings["planner.rounds"] for line in table.lines} == {9}
    assert table.lines[0].labels == {"agent": "integrator"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"cells": []}, "must be a dict with name and cells"),
        ({"name": "../up"}, "lower-case letters"),
        ({"colums": "agent"}, "Unknown key 'colums'"),
        ({"timed": "yes"}, "Bad value 'yes' for 'timed'"),
        ({"across": "wind"}, "'wind' is no label"),
        ({"against": {"agent": "oracle"}}, "No line of table 't'"),
        ({"diagnostic": "sight", "cells": [{"config": "drone"}]}, "Unknown diagnostic 'sight'"),
        ({"diagnostic": "rollouts"}, "no learned agent"),
        ({"cells": [EXPERT | {"label": {"sizes": [64, 16]}}]}, "only texts and numbers"),
        ({"cells": [EXPERT, EXPERT]}, "Two cells .* are the same"),
        ({"cells": [{"config": "boat"}]}, "No config file 'boat'"),
        ({"cells": [EXPERT | {"share": 2}]}, "share in 0..1"),
        ({"cells": [EXPERT | {"overrides": {"train.stpes": 1}}]}, "for table 't'.*'train.steps'"),
        ({"cells": [EXPERT | {"overrides": {"eval.split": "test"}}]}, "which all cells share"),
    ],
)
def test_a_fault_in_a_table_is_named(table_file, table, cause):
    with pytest.raises(UserError, match=cause):
        load(table_file({"name": "t", "cells": [EXPERT]} | table))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"seeds": "0"}, "from 1 to 100"),
        ({"only": "mian"}, "Unknown table 'mian'. Choose from: main"),
        ({"eval.episods": "5"}, "Did you mean 'eval.episodes'"),
        ({"env.task": "crossing"}, "Unknown field 'env.task'"),
    ],
)
def test_a_fault_on_the_command_line_is_named(overrides, cause):
    with pytest.raises(UserError, match=cause):
        load("tables/drone", **overrides)
