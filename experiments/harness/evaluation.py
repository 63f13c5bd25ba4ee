"""Scoring a trained run: episodes.csv, the result tables, summary.json and the report."""

import dataclasses
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.harness import checkpoints, device, files, metrics, provenance, report, runner
from experiments.harness.config import digest, nest
from experiments.harness.progress import progress
from experiments.harness.run_folder import Run
from experiments.harness.statistics import Rate
from experiments.harness.system import System, eval_agents, eval_key, eval_slots
from experiments.harness.tables import Table
from experiments.harness.train_loop import Params

_DECIMALS = 4
_INTERVALS = "Rates come with their counts and Wilson 95% intervals."


def evaluate(system: System, run: Run, params: Params, out: Path) -> str:
    """Fills `out`, unless it already holds these very results, and returns them as text."""
    origin = {
        "config": nest(run.settings).to_dict(),
        "source_hash": provenance.source_hash(),
        "training_source_hashes": run.source_hashes(),
        "parameters_sha256": checkpoints.checksum(params).hex(),
        "versions": provenance.versions(),
        "device": device.describe(),
    }
    if not _is_current(out, origin):
        parts = out / f".episodes-{digest(origin)[:16]}"
        rows = _play_agents(system, run, params, parts)
        files.write(out / "episodes.csv", rows.to_csv(index=False))
        summary = _write_results(system, run, params, rows, out)
        files.write_json(
            out / "summary.json", summary | origin | {"episodes_sha256": _rows_hash(out)}
        )
        shutil.rmtree(parts, ignore_errors=True)
    rows = pd.read_csv(out / "episodes.csv")
    return "\n\n".join(
        [
            f"{_describe(run)} {_INTERVALS}",
            result_table(system, rows).text(),
            outcome_table(rows).text(),
        ]
    )


def result_table(system: System, rows: pd.DataFrame) -> Table:
    return Table(
        [
            {"agent": agent, "success": Rate.of(own["success"]), **system.columns(own)}
            for agent, own in rows.groupby("agent", sort=False)
        ]
    )


def outcome_table(rows: pd.DataFrame) -> Table:
    """How each agent's episodes ended, commonest outcome first."""
    outcomes = rows["outcome"].value_counts().index
    table = []
    for agent, own in rows.groupby("agent", sort=False):
        counts = {outcome: int((own["outcome"] == outcome).sum()) for outcome in outcomes}
        if rows["planner_failures"].any():
            counts["plans without a finite cost"] = int(own["planner_failures"].sum())
        table.append({"agent": agent, **counts})
    return Table(table)


def _play_agents(system: System, run: Run, params: Params, parts: Path) -> pd.DataFrame:
    """Each agent's rows are kept in `parts` as it finishes, so that a killed evaluation resumes."""
    config = nest(run.settings)
    env, paths = (
        system.environment(config),
        {name: parts / f"{name}.csv" for name in eval_agents(config)},
    )
    for name, path in paths.items():
        if path.exists():
            continue
        agent, numbers, rows = system.agent(name, config, params), range(config.eval.episodes), []
        with progress(f"evaluating {name}", len(numbers), "episodes") as advance:
            for episode in runner.play(env, agent, eval_key(config), numbers, eval_slots(config)):
                rows.append({"agent": name, **episode.row})
                advance(1)
        files.write(
            path, pd.DataFrame(rows).sort_values("episode").round(_DECIMALS).to_csv(index=False)
        )
    return pd.concat(map(pd.read_csv, paths.values()), ignore_index=True)


def _write_results(
    system: System, run: Run, params: Params, rows: pd.DataFrame, out: Path
) -> dict[str, Any]:
    """Writes the tables and the report, and returns every table's numbers."""
    results, outcomes = result_table(system, rows), outcome_table(rows)
    results.save(out / "results")
    outcomes.save(out / "outcomes")
    sections = [
        report.Section("results", "Results", _INTERVALS, results),
        report.Section("outcomes", "Outcomes", "How the episodes ended.", outcomes),
        *system.sections(nest(run.settings), params),
        *report.training_curves(metrics.read(run.folder)),
    ]
    subtitle = f"Run {run.folder.resolve().name}, scored on {device.describe()}. {_describe(run)}"
    if set(run.source_hashes()) != {provenance.source_hash()}:
        subtitle += " The source has changed since this run was begun."
    report.write(out, system.title, subtitle, sections, run.settings)
    return {
        section.name: [
            {
                name: dataclasses.asdict(cell) if isinstance(cell, Rate) else cell
                for name, cell in row.items()
            }
            for row in section.table.rows
        ]
        for section in sections
        if section.table
    }


def _describe(run: Run) -> str:
    scope = nest(run.settings).eval
    return f"{scope.episodes} episodes an agent, on the {scope.split} split (seed {scope.seed})."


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
