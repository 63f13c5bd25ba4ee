"""Tables from rows that are written by hand."""

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from experiments import systems
from experiments.harness import episodes, statistics
from experiments.harness.studies import spec
from experiments.harness.studies.results import Results
from experiments.harness.studies.tabulation import Tabulation


def tabulated(path, successes, **columns):
    """`successes` has a text of zeros and ones for each line."""
    (table,) = spec.load(path, {}, systems.schema).tables
    rows = [
        line.cell.key
        | {
            "seed": seed,
            "episode": number,
            "outcome": "",
            "steps": 1,
            "success": int(flags[number]),
        }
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


def test_returns_are_judged_with_the_seed_as_the_unit(table_file):
    means = {"planner": [-168.0, -634.0, -300.0], "random": [-900.0, -1300.0, -1100.0]}
    path = table_file({"name": "t", "cells": [{"config": "gym"}]}, seeds=3, eval={"episodes": 60})
    (table,) = spec.load(path, {}, systems.schema).tables
    rows = [
        line.cell.key
        | {"seed": seed, "episode": number, "success": None, "outcome": "truncated", "steps": 9}
        | {"return": means[line.cell.agent][seed] + (-1) ** number}
        for line in table.lines
        for seed, numbers in line.cell.deal().items()
        for number in numbers
    ]
    views = Tabulation(table, Results(pd.DataFrame(rows), [], {}), systems.load, "Paper")
    (_, score), _ = views.successes()
    expected = scipy.stats.ttest_1samp(means["planner"], 0).confidence_interval()
    assert (score.low, score.high) == pytest.approx(expected) and "(3 seeds; " in str(score)
    assert [views.seeds().rows[0][f"seed {seed}"] for seed in range(3)] == means["planner"]
    (test,) = views.tests().rows
    assert test["paired p"] == pytest.approx(scipy.stats.ttest_rel(*means.values()).pvalue)


@given(st.lists(st.tuples(st.floats(-9, 9), st.integers(0, 19)), min_size=1, max_size=8))
def test_a_crash_never_raises_a_mean_or_a_rank(played):
    """Each episode earns at a steady rate, and crashes at that step of 20, or never if at 0."""
    rates, crash = np.array(played).T
    whole = pd.DataFrame(
        {"success": None, "outcome": "truncated", "steps": 20, "return": 20 * rates}
    )
    crashed = whole.copy()
    crashed.loc[crash > 0, "outcome"] = "sim_error"
    crashed["steps"] = np.where(crash > 0, crash + 1, 20)
    crashed["return"] = np.where(crash > 0, crash, 20) * rates
    settled = episodes.settled(crashed)
    assert not statistics.mean_return(settled).mean > whole["return"].mean() + 1e-5
    assert statistics.rank(settled, "return") >= statistics.rank(whole, "return")
    assert statistics.rank(settled.assign(success=0), "success") >= statistics.rank(
        whole.assign(success=0), "success"
    )
    pd.testing.assert_frame_equal(episodes.settled(settled), settled)


def test_pooling_counts_a_scene_once_although_each_reward_plays_it(table_file):
    overrides = {"eval.agents": "cavin,mpc", "env.task": "crossing", "env.reward": "dense,sparse"}
    table = {"name": "t", "cells": [{"config": "push", "overrides": overrides}]}
    path = table_file(
        table | {"across": "agent", "against": {"agent": "cavin"}}, eval={"episodes": 4}
    )
    views = tabulated(path, ["1111", "0010", "1110", "0001"], first_moved=0, **{"return": 0.0})
    cavin, mpc = views.pooled().rows
    assert (cavin["successes"], mpc["successes"]) == ("7/8", "2/8")
    assert (mpc["scenes won"], mpc["lost"], mpc["paired p"]) == (0, 3, pytest.approx(2 / 2**3))
