"""Scoring a trained run: episodes.csv, the result tables, summary.json and the report."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.harness import (
    checkpoints,
    device,
    episodes,
    files,
    metrics,
    provenance,
    report,
    statistics,
)
from experiments.harness.config import digest, nest
from experiments.harness.progress import progress
from experiments.harness.run_folder import Run
from experiments.harness.schema import labels_of
from experiments.harness.system import System, eval_agents, eval_slots
from experiments.harness.tables import Table
from experiments.harness.train_loop import Params


def evaluate(system: System, run: Run, params: Params, out: Path) -> str:
    """Fills `out`, unless it already holds these very results, and returns them as text."""
    origin = {
        "config": nest(run.settings).to_dict(),
        "source_hash": provenance.source_hash(),
        "training_source_hashes": run.source_hashes(),
        "parameters_sha256": checkpoints.checksum(params).hex(),
        "own_code": system.schema.own_code(run.settings),
        "versions": provenance.versions(),
        "device": device.describe(),
    }
    if not _is_current(out, origin):
        parts = out / f".episodes-{digest(origin)[:16]}"
        rows = _play_all(system, run, params, parts)
        files.write(out / "episodes.csv", rows.to_csv(index=False))
        summary = _write_results(system, run, params, rows, out)
        files.write_json(
            out / "summary.json", summary | origin | {"episodes_sha256": _rows_hash(out)}
        )
        shutil.rmtree(parts, ignore_errors=True)
    rows = pd.read_csv(out / "episodes.csv")
    return "\n\n".join(
        [
            f"{_describe(run)} {statistics.intervals(rows)}",
            result_table(system, rows).text(),
            outcome_table(rows).text(),
            f"episodes: {out / 'episodes.csv'}",
        ]
    )


def result_table(system: System, rows: pd.DataFrame) -> Table:
    return Table(
        [labels | statistics.headline(own) | system.columns(own) for labels, own in _groups(rows)]
    )


def outcome_table(rows: pd.DataFrame) -> Table:
    """How the episodes ended, commonest outcome first."""
    groups, table = list(_groups(rows)), []
    tallies = statistics.tallies([own["outcome"] for _, own in groups])
    for (labels, own), counts in zip(groups, tallies, strict=True):
        if rows["planner_failures"].any():
            counts["steps with no usable plan"] = int(own["planner_failures"].sum())
        table.append(labels | counts)
    return Table(table)


def _groups(rows: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The rows of each condition and agent, which the columns before `episode` name."""
    names = list(rows.columns[: rows.columns.get_loc("episode")])
    for _, own in rows.groupby(names, sort=False):
        yield own[names].to_dict("records")[0], own


def _play_all(system: System, run: Run, params: Params, parts: Path) -> pd.DataFrame:
    rows, numbers = [], range(run.settings["eval.episodes"])
    for condition in system.schema.each_condition(run.settings):
        config = nest(run.settings | condition)
        for agent in eval_agents(config):
            labels = labels_of(condition) | {"agent": agent}
            name = " ".join(map(str, labels.values()))
            blocks = episodes.blocks(numbers, eval_slots(config), parts / name)
            done = len(numbers) - episodes.count(episodes.unplayed(blocks))
            with progress(f"evaluating {name}", len(numbers), "episodes", done) as advance:
                episodes.play(system, [config], params, agent, blocks, eval_slots(config), advance)
            rows.append(episodes.read(blocks, labels))
    return pd.concat(rows, ignore_index=True)


def _write_results(
    system: System, run: Run, params: Params, rows: pd.DataFrame, out: Path
) -> dict[str, Any]:
    """Writes the tables and the report, and returns every table's numbers."""
    results, outcomes = result_table(system, rows), outcome_table(rows)
    results.save(out / "results")
    outcomes.save(out / "outcomes")
    sections = [
        report.Section("results", "Results", statistics.intervals(rows), results),
        report.Section("outcomes", "Outcomes", "How the episodes ended.", outcomes),
        *system.sections(run, params),
        *report.training_curves(metrics.read(run.folder)),
    ]
    subtitle = f"Run {run.folder.resolve().name}, scored on {device.describe()}. {_describe(run)}"
    if set(run.source_hashes()) != {provenance.source_hash()}:
        subtitle += " The source has changed since this run was begun."
    report.write(out, system.title, subtitle, sections, run.settings)
    return report.numbers(sections)


def _describe(run: Run) -> str:
    scope = nest(run.settings).eval
    return f"{scope.episodes} episodes a row, on the {scope.split} split (seed {scope.seed})."


def _is_current(out: Path, origin: dict[str, Any]) -> bool:
    try:
        summary = json.loads((out / "summary.json").read_bytes())
        expected = origin | {"episodes_sha256": _rows_hash(out)}
        return (
            all(summary[name] == expected[name] for name in expected)
            and (out / "report.html").exists()
        )
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False


def _rows_hash(out: Path) -> str:
    return hashlib.sha256((out / "episodes.csv").read_bytes()).hexdigest()
