"""Tables from rows that are written by hand."""

import pandas as pd
import pytest

from experiments import systems
from experiments.harness.studies import spec
from experiments.harness.studies.results import Results
from experiments.harness.studies.tabulation import Tabulation


def tabulated(path, successes, **columns):
    """`successes` has a text of zeros and ones for each line."""
    (table,) = spec.load(path, {}, systems.schema).tables
    rows = [
        line.cell.key
        | {"seed": seed, "episode": number, "success": int(flags[number])}
        | {name: int(flags[number]) if value is None else value for name, value in columns.items()}
        for line, flags in zip(table.lines, successes, strict=True)
        for seed, numbers in line.cell.deal().items()
        for number in numbers
    ]
    return Tabulation(table, Results(pd.DataFrame(rows), [], {}), systems.load, "Paper")


def test_the_lead_is_over_the_best_baseline_of_each_line_and_stands_by_the_published(table_file):
    overrides = {"eval.agents": "cavin,mpc,sectar", "env.task": "clearing,crossing"}
    table = {
        "name": "t",
        "cells": [{"config": "push", "overrides": overrides}],
        "across": "agent",
        "against": {"agent": "cavin"},
        "published": [{"task": "crossing", "lead": 13.9}],
    }
    views = tabulated(
        table_file(table, eval={"episodes": 5}),
        ["11111", "10000", "11000", "11000", "11100", "00000"],
    )
    clearing, crossing = views.grid(views.successes(), summarise=True).rows
    assert (clearing["lead (points)"], clearing["paired p"]) == pytest.approx((60, 2 / 2**3))
    assert (str(crossing["lead (points)"]), crossing["Paper: lead"]) == ("-20.0", 13.9)
    assert "Paper: lead" not in clearing


def test_drone_tests_count_pairs_not_flights(table_file):
    table = {
        "name": "t",
        "cells": [{"config": "drone", "overrides": {"eval.agents": "oracle,latent"}}],
    }
    path = table_file(table, eval={"episodes": 20})
    views = tabulated(path, ["1" * 20, "11" * 5 + "00" * 4 + "10"], nearest_own_target=None)
    for row in views.tests().rows:
        assert (row["agent"], row["count"], row["reference"]) == ("latent", "5/10", "10/10")
        assert row["against"] == "oracle"
        assert (row["paired p"], round(row["Fisher p"], 2)) == (2 / 2**5, 0.03)


def test_cells_in_different_worlds_get_no_paired_test(table_file):
    cells = [
        {"config": "push", "overrides": {"eval.agents": "mpc", "env.task": task}}
        for task in ("clearing", "crossing")
    ]
    table = {"name": "t", "cells": cells, "against": {"task": "clearing"}}
    (row,) = tabulated(table_file(table, eval={"episodes": 3}), ["111", "000"]).tests().rows
    assert (row["paired p"], row["Fisher p"]) == (None, pytest.approx(0.1))


def test_the_spread_across_seeds_is_the_deviation_of_their_rates(table_file):
    table = {"name": "t", "cells": [{"config": "drone", "overrides": {"eval.agents": "latent"}}]}
    views = tabulated(table_file(table, seeds=3, eval={"episodes": 12}), ["1111" + "1100" + "0000"])
    (row,) = views.seeds().rows
    # By chance: the six pairs have a variance of 0.3, and each seed meets two.
    spreads = [pytest.approx(50), pytest.approx(100 * (0.3 / 2) ** 0.5)]
    assert list(row.values()) == ["latent", "4/4", "2/4", "0/4", *spreads]


def test_published_values_follow_labels_that_are_columns_or_not_shown(table_file):
    overrides = {"eval.agents": "cavin,mpc", "env.task": "clearing"}
    published = [
        {"task": "clearing", "agent": "cavin", "rate": 93.3},
        {"task": "crossing", "agent": "cavin", "rate": 80.0},
        {"agent": "mpc", "rate": 10.0},
        {"agent": "mpc", "rate": 11.0},
    ]
    cell = {"config": "push", "overrides": overrides, "label": {"mpc": "a clashing label"}}
    table = {"name": "t", "cells": [cell], "across": "agent", "published": published}
    views = tabulated(table_file(table, eval={"episodes": 1}), ["1", "0"])
    (row,) = views.grid(views.successes()).rows
    assert (row["Paper: rate, cavin"], row["Paper: rate, mpc"]) == (93.3, "10.0; 11.0")
    assert (row["mpc (label)"], row["mpc"].count) == ("a clashing label", 0)
