"""Scoring a trained run: episodes.csv, the result tables, summary.json and the report."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments.harness import (
    checkpoints,
    device,
    episodes,
    files,
    metrics,
    outputs,
    own_code,
    provenance,
    report,
    statistics,
)
from experiments.harness.config import digest
from experiments.harness.progress import progress
from experiments.harness.run_folder import Run
from experiments.harness.schema import labels_of
from experiments.harness.system import eval_agents, eval_slots
from experiments.harness.tables import Table
from experiments.harness.train_loop import Params

if TYPE_CHECKING:
    from experiments.harness.robot import Robot

FILES = ("episodes.csv", "summary.json", "report.html", *outputs.tables("results", "outcomes"))


def evaluate(system: "Robot", run: Run, params: Params, out: outputs.Folder) -> str:
    """Fills `out`, unless it already holds these very results, and returns them as text."""
    origin = {
        "config": run.config.to_dict(),
        "source_hash": provenance.source_hash(),
        "presentation_hash": provenance.presentation_hash(),
        "training_source_hashes": run.source_hashes(),
        "parameters_sha256": checkpoints.checksum(params).hex(),
        "versions": provenance.versions(),
        "device": device.describe(),
    }
    if not _is_current(out, origin, system.schema.places(run.settings)):
        parts = out.path / f".episodes-{digest(origin)[:16]}"
        rows, loaded = _play_all(system, run, params, parts)
        with out.replacing() as folder:
            files.write(folder / "episodes.csv", rows.to_csv(index=False))
            summary = _write_results(system, run, params, rows, folder)
            files.write_json(folder / "summary.json", summary | origin | {"own_code": loaded})
        shutil.rmtree(parts, ignore_errors=True)
    rows = pd.read_csv(out.path / "episodes.csv")
    tables = result_table(system, rows).text(), outcome_table(rows).text()
    heading = f"{_describe(run)} {statistics.intervals(rows)}"
    return "\n\n".join([heading, *tables, f"episodes: {out.path / 'episodes.csv'}"])


def result_table(system: "Robot", rows: pd.DataFrame) -> Table:
    measure = statistics.measure(rows)
    lines = []
    for labels, own in _groups(rows):
        lines.append(labels | statistics.headline(own, measure, rows) | system.columns(own))
    return Table(lines)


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


def _play_all(
    system: "Robot", run: Run, params: Params, parts: Path
) -> tuple[pd.DataFrame, own_code.Stamp]:
    rows, loaded, numbers = [], [], range(run.settings["eval.episodes"])
    for condition in system.schema.each_condition(run.settings):
        config = run.under(condition).config
        for agent in eval_agents(config):
            labels = labels_of(condition) | {"agent": agent}
            name = " ".join(map(str, labels.values()))
            episodes.discard_untrusted(parts / name, system.schema.places(run.settings))
            blocks = episodes.blocks(numbers, eval_slots(config), parts / name)
            done = len(numbers) - episodes.count(episodes.unplayed(blocks))
            with progress(f"evaluating {name}", len(numbers), "episodes", done) as advance:
                episodes.play(system, [config], params, agent, blocks, eval_slots(config), advance)
            rows.append(episodes.settled(episodes.read(blocks, labels)))
            loaded += episodes.loaded(blocks)
    return pd.concat(episodes.with_success(rows), ignore_index=True), own_code.merged(loaded)


def _write_results(
    system: "Robot", run: Run, params: Params, rows: pd.DataFrame, out: Path
) -> dict[str, Any]:
    """Writes the tables and the report, and returns every table's numbers."""
    results, outcomes = result_table(system, rows), outcome_table(rows)
    results.save(out / "results")
    outcomes.save(out / "outcomes")
    sections = [
        report.Section("results", "Results", statistics.intervals(rows), results),
        report.Section("outcomes", "Outcomes", "How the episodes ended.", outcomes),
        *system.sections(system, run, params),
        *report.training_curves(metrics.read(run.folder)),
    ]
    subtitle = f"Run {run.folder.resolve().name}, scored on {device.describe()}. {_describe(run)}"
    if set(run.source_hashes()) != {provenance.source_hash()}:
        subtitle += " The source has changed since this run was begun."
    report.write(out, system.title, subtitle, sections, run.settings)
    return report.numbers(sections)


def _describe(run: Run) -> str:
    scope = run.config.eval
    return f"{scope.episodes} episodes a row, on the {scope.split} split (seed {scope.seed})."


def _is_current(out: outputs.Folder, origin: dict[str, Any], places: set[str]) -> bool:
    summary = files.read_json(out.path / "summary.json") if out.is_whole() else None
    return (
        summary is not None
        and all(summary.get(name) == value for name, value in origin.items())
        and own_code.holds(summary["own_code"], places)
    )
