"""A study's tables, from its results."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from experiments.harness import statistics
from experiments.harness.robot import Robot, as_robot
from experiments.harness.statistics import Mean, Rate
from experiments.harness.studies.results import Results
from experiments.harness.studies.spec import Labels, Line, TableSpec
from experiments.harness.system import System
from experiments.harness.tables import Table

Point = tuple[Labels, Any]
"""A value, and the labels that place it in a table or a figure."""


class Tabulation:
    """The views of one table's lines."""

    def __init__(
        self, spec: TableSpec, results: Results, system_of: Callable[[str], System], source: str
    ) -> None:
        self._spec, self._results, self._system_of, self._source = spec, results, system_of, source

    @functools.cached_property
    def _measure(self) -> str:
        """One for the whole table, so that its lines can be compared."""
        measures = {statistics.measure(self._results.rows(x.cell)) for x in self._spec.lines}
        return "return" if "return" in measures else "success"

    def successes(self) -> list[Point]:
        return [(line.labels, self._success(line)) for line in self._spec.lines]

    def milliseconds(self) -> list[Point]:
        return [(line.labels, self._mean(line, "ms_per_plan")) for line in self._spec.lines]

    def diagnostic(self) -> list[Point]:
        """Each of its values, as a mean over the training seeds."""
        points = []
        for line in self._spec.lines:
            seeds = self._results.measured(line.cell, "diagnostics")
            frame = pd.DataFrame([row for found in seeds for row in found[self._spec.diagnostic]])
            columns = list(frame.columns.drop("value"))
            for row in frame.groupby(columns, sort=False).mean().reset_index().to_dict("records"):
                value = statistics.Shown(row.pop("value"), ".3f")
                points.append((line.labels | row, value))
        return points

    def times(self) -> Table:
        if self._spec.across:
            return self.grid(self.milliseconds())
        return Table([_row(labels, {"ms per plan": ms}) for labels, ms in self.milliseconds()])

    def listing(self) -> Table:
        rows = []
        for line in self._spec.lines:
            own, parameters = self._results.rows(line.cell), self._mean(line, "parameters")
            row = statistics.headline(own, self._measure, self._results.episodes) | self._system(
                line
            ).columns(own)
            row["parameters"] = f"{parameters:,.0f}" if parameters else None
            row["training (s)"] = round(self._mean(line, "training_s")) if parameters else None
            row |= {} if self._spec.across else self._published([line.labels])
            rows.append(_row(line.labels, row))
        return Table(rows)

    def seeds(self) -> Table | None:
        """The spread across training seeds, which the interval over episodes does not show."""
        rows = []
        for line in self._spec.lines:
            played = self._results.rows(line.cell)
            by_seed = played.groupby("seed")["success"]
            if len(by_seed) > 1 and self._measure == "return":
                rows.append(_row(line.labels, _returns_by_seed(played)))
            elif len(by_seed) > 1:
                scene = played["episode"] // line.cell.schema.episodes_per_scene
                scenes = played.groupby(scene).agg({"success": "mean", "seed": "first"})
                chance = scenes["success"].var() * (1 / scenes["seed"].value_counts()).mean()
                row: Labels = {f"seed {seed}": f"{own.sum()}/{len(own)}" for seed, own in by_seed}
                row["spread (points)"] = statistics.Shown(100 * by_seed.mean().std(), ".1f")
                row["by chance alone"] = statistics.Shown(100 * chance**0.5, ".1f")
                rows.append(_row(line.labels, row))
        return Table(rows) if rows else None

    def outcomes(self) -> Table:
        ended = [self._results.rows(line.cell)["outcome"] for line in self._spec.lines]
        counted = zip(self._spec.lines, statistics.tallies(ended), strict=True)
        return Table([_row(line.labels, counts) for line, counts in counted])

    def tests(self) -> Table | None:
        """Each line against the reference line of its condition, on independent trials."""
        rows = []
        for line in self._spec.lines:
            reference = self._reference(line)
            if reference is not None and reference is not line:
                other = describe(
                    dict(x for x in reference.labels.items() if x not in line.labels.items())
                )
                for measure, compared in self._compare(line, reference):
                    rows.append(
                        _row(line.labels, {"against": other, "measure": measure} | compared)
                    )
        return Table(rows) if rows else None

    def pooled(self) -> Table | None:
        """Each column of a grid over all of its rows, against the reference column.

        A scene is played under every reward, so the sign test counts scenes, not episodes.
        """
        across, against = self._spec.across, self._spec.against
        if across not in against or self._measure != "success":
            return None
        columns: dict[Any, list[Line]] = collections.defaultdict(list)
        for line in self._spec.lines:
            columns[line.labels[across]].append(line)
        reference, rows = self._by_scene(columns[against[across]]), []
        for label, lines in columns.items():
            played = pd.concat(self._results.rows(line.cell) for line in lines)
            own, theirs = self._by_scene(lines).align(reference, join="inner")
            row: Labels = {"successes": f"{played['success'].sum()}/{len(played)}"}
            if label != against[across]:
                row["scenes won"] = int((own > theirs).sum())
                row["lost"] = int((own < theirs).sum())
                row["paired p"] = statistics.Shown(statistics.paired_p(own, theirs), ".2g")
            rows.append(_row({across: label}, row | self._system(lines[0]).columns(played)))
        order = list(
            dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
        )
        return Table([{name: row.get(name) for name in order} for row in rows])

    def _by_scene(self, lines: list[Line]) -> pd.Series:
        """The successes in each scene, over the lines that meet it."""
        rows = pd.concat(
            self._results.rows(line.cell).assign(world=str(_world(line, but="env.reward")))
            for line in lines
        )
        scene = rows["episode"] // lines[0].cell.schema.episodes_per_scene
        return rows["success"].groupby([rows["world"].to_numpy(), scene.to_numpy()]).sum()

    def grid(self, points: list[Point], summarise: bool = False) -> Table:
        """One column for each value of the `across` label."""
        across, rows = self._spec.across, []
        for rest, own in group(points, lambda labels: without(labels, across)):
            row = {heading(across, labels[across]): value for labels, value in own}
            row |= self._summary(rest) | self._failures(rest) if summarise else {}
            rows.append(_row(rest, row | self._published([labels for labels, _ in own])))
        return Table(rows)

    def _summary(self, rest: Labels) -> Labels:
        """The reference's lead over the best other column, or the change from first to last."""
        across, unit = self._spec.across, " (points)" if self._measure == "success" else ""
        lines = [line for line in self._spec.lines if without(line.labels, across) == rest]
        ours = [line for line in lines if line.labels[across] == self._spec.against.get(across)]
        if len(lines) > 1 and ours:
            others = (line for line in lines if line is not ours[0])
            best = min(
                others, key=lambda x: statistics.rank(self._results.rows(x.cell), self._measure)
            )
            compared = next(self._compare(ours[0], best), (None, {}))[1]
            return {f"lead{unit}": self._gap(ours[0], best), "paired p": compared.get("paired p")}
        if len(lines) > 1 and not any(isinstance(line.labels[across], str) for line in lines):
            return {f"change{unit}": self._gap(lines[-1], lines[0])}
        return {}

    def _failures(self, rest: Labels) -> Labels:
        """The episodes of a grid's row that ended in `sim_error`, if any."""
        lines = (x for x in self._spec.lines if without(x.labels, self._spec.across) == rest)
        count = sum(statistics.failures(self._results.rows(line.cell)) for line in lines)
        return {"sim_error": count} if count else {}

    def _reference(self, line: Line) -> Line | None:
        against = self._spec.against
        wanted = [other for other in self._spec.lines if against.items() <= other.labels.items()]
        alike = [other for other in wanted if other.labels == line.labels | against]
        rivals = [other for other in wanted if _world(other) == _world(line)]
        return next(iter(alike if against and alike else rivals or wanted[:1]), None)

    def _compare(self, line: Line, reference: Line) -> Iterator[tuple[str, Labels]]:
        if self._measure == "return":
            rows, others = (self._results.rows(x.cell) for x in (line, reference))
            paired = _world(line) == _world(reference)
            yield "return", statistics.compare_returns(rows, others, paired)
            return
        ours, theirs = (
            self._system(x).trials(self._results.rows(x.cell)) for x in (line, reference)
        )
        paired = _world(line, but="env.reward") == _world(reference, but="env.reward")
        for measure in ours.columns.intersection(theirs.columns):
            if len(ours) and len(theirs):
                yield measure, statistics.compare(ours[measure], theirs[measure], paired)

    def _published(self, row: list[Labels]) -> Labels:
        """The values whose labels, shown or not, match a point of the row. None hides another."""
        across = self._spec.across
        found: dict[str, Labels] = collections.defaultdict(dict)
        for labels, line in itertools.product(row, self._spec.lines):
            known = line.cell.key | labels
            for entry in self._spec.published if line.labels.items() <= labels.items() else ():
                if all(known[name] == entry[name] for name in entry.keys() & known.keys()):
                    place = f", {heading(across, entry[across])}" if across in entry else ""
                    for name, value in without(entry, *known).items():
                        found[f"{self._source}: {name}{place}"][str(value)] = value
        return {
            name: "; ".join(values) if len(values) > 1 else next(iter(values.values()))
            for name, values in found.items()
        }

    def _gap(self, line: Line, other: Line) -> float:
        return statistics.gap(self._success(line), self._success(other))

    def _success(self, line: Line) -> Rate | Mean:
        return statistics.score(self._results.rows(line.cell), self._measure)

    def _mean(self, line: Line, name: str) -> float:
        return float(np.mean(self._results.measured(line.cell, name)))

    def _system(self, line: Line) -> Robot:
        return as_robot(self._system_of(line.cell.settings["system"]))


def group(points: list[Point], key: Callable[[Labels], Any]) -> list[tuple[Any, list[Point]]]:
    """Groups in the order in which they first appear."""
    keys = [key(labels) for labels, _ in points]
    firsts = [each for index, each in enumerate(keys) if each not in keys[:index]]
    return [(each, list(itertools.compress(points, (k == each for k in keys)))) for each in firsts]


def without(labels: Labels, *names: str) -> Labels:
    return {name: value for name, value in labels.items() if name not in names}


def heading(name: str, value: Any) -> str:
    return value if isinstance(value, str) else f"{name} {value}"


def describe(labels: Labels) -> str:
    return ", ".join(heading(name, value) for name, value in labels.items() if value is not None)


def _row(labels: Labels, values: Labels) -> Labels:
    """A label keeps its column even if a value has its name."""
    shown = {k: statistics.Shown(v, "g") if isinstance(v, float) else v for k, v in labels.items()}
    return {f"{k} (label)" if k in values else k: label for k, label in shown.items()} | values


def _world(line: Line, but: str = "") -> Labels:
    return without(line.cell.schema.world_of(line.cell.settings), but)


def _returns_by_seed(rows: pd.DataFrame) -> Labels:
    means, by_seed = statistics.seed_returns(rows), rows.groupby("seed")["return"]
    chance = (by_seed.var() / by_seed.size()).mean() ** 0.5
    row = {f"seed {seed}": mean for seed, mean in means.items()}
    row |= {"spread": means.std(), "by chance alone": chance}
    return {name: statistics.Shown(x, statistics.number_format(x)) for name, x in row.items()}
