"""A sweep's rows, summary, heat maps, and success against time per plan."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.harness import config, files, plotting, report, statistics
from experiments.harness.report import Section
from experiments.harness.statistics import Shown
from experiments.harness.studies import charts
from experiments.harness.studies.results import Results
from experiments.harness.studies.spec import Study
from experiments.harness.studies.tabulation import group
from experiments.harness.tables import Table

_MOST_PRINTED = 16
_MOST_MAPS = 6
_MOST_ANNOTATED = 100


def publish(study: Study, results: Results, out: Path) -> str:
    """Fills the empty folder `out`, and returns the best cells as text."""
    rows, ranks, measure = [], [], statistics.measure(results.episodes)
    summary: list[dict[str, Any]] = []
    for line in study.tables[0].lines:
        key = line.cell.key
        labels = line.labels | {name: key[name] for name in key if name != "cell"}
        labels = {k: v for k, v in labels.items() if not _is_repeated(k, labels)}
        played = results.rows(line.cell).drop(columns="cell").assign(**line.labels)
        rows.append(played[list(dict.fromkeys([*line.labels, *played]))])
        ranks.append(statistics.rank(played, measure))
        (ms,) = results.measured(line.cell, "ms_per_plan")
        costs = {"mean steps": float(played["steps"].mean()), "ms per plan": Shown(ms, ".3g")}
        summary.append(labels | statistics.headline(played, measure, results.episodes) | costs)
    files.write(out / "episodes.csv", pd.concat(rows).to_csv(index=False))

    cells = pd.DataFrame(summary)
    axes = list(cells.columns[: cells.columns.get_loc(measure)])
    shown: list[dict[str, Any]] = [
        row | {name: Shown(row[name], "g") for name in axes if isinstance(row[name], float)}
        for row in summary
    ]
    Table(shown).save(out / "summary")
    scope = study.settings
    subtitle = (
        f"{len(cells)} cells of {scope['eval.episodes']} episodes, on the {scope['eval.split']}"
        f" split, on {results.origin['device']}. {statistics.intervals(results.episodes)}"
    )
    best = Table([shown[place] for place in _best(ranks)])
    order = f"By {measure}, then by fewest steps. Cells with a guessed return come last."
    varied = [name for name in axes if cells[name].nunique() > 1]
    sections = [
        Section("best", "The best cells", order, best),
        *(over_seeds := list(_over_seeds(rows, shown, axes, measure))),
        *_maps(cells, varied, measure),
        _against_time(cells, measure),
        Section("cells", "Every cell", "In the grid's order.", Table(shown), folded=True),
    ]
    report.write(out, scope["title"], subtitle, sections, config.flatten(results.origin))
    files.write_json(
        out / "summary.json", report.numbers([sections[-1], *over_seeds]) | results.origin
    )
    printed = [f"{each.title}\n\n{each.table.text()}" for each in over_seeds if each.table]
    return "\n\n".join([f"{scope['title']}: the best cells", best.text(), *printed, subtitle])


def _best(ranks: list[Any]) -> list[int]:
    return sorted(range(len(ranks)), key=ranks.__getitem__)[:_MOST_PRINTED]


def _over_seeds(
    rows: list[pd.DataFrame], cells: list[dict[str, Any]], axes: list[str], measure: str
) -> Iterator[Section]:
    """The best cell of a sweep over seeds may only have had the luckiest one."""
    if measure != "return" or "seed" not in axes:
        return
    others = [name for name in axes if name != "seed"]
    points = [
        ({name: cell[name] for name in others}, own) for cell, own in zip(cells, rows, strict=True)
    ]
    pooled = [(labels, pd.concat(own for _, own in alike)) for labels, alike in group(points, dict)]
    best = (pooled[place] for place in _best([statistics.rank(own, measure) for _, own in pooled]))
    table = Table([labels | statistics.headline(own, measure, own) for labels, own in best])
    caption = "Each setting's mean over its training seeds, with the interval over them."
    yield Section("over_seeds", "The best settings, over seeds", caption, table)


def _is_repeated(name: str, labels: dict[str, Any]) -> bool:
    """A swept agent or condition has a column of its own already."""
    return name == "eval.agents" or (name.startswith("env.") and name[4:] in labels)


def _maps(cells: pd.DataFrame, axes: list[str], measure: str) -> Iterator[Section]:
    """A map for each pair of settings, or a curve if only one varies."""
    if len(axes) == 1:
        points = [({axes[0]: x}, y) for x, y in zip(cells[axes[0]], cells[measure], strict=True)]
        figure = charts.curves(points, axes[0], "")
        yield Section("curve", f"Against {axes[0]}", "With 95% intervals.", figure=figure)
    if len(axes) < 2:
        return
    label = charts.score_label([({}, cells[measure][0])])
    cells = cells.assign(level=[statistics.level(score)[0] for score in cells[measure]])
    if cells["level"].isna().all():
        return
    effect = {name: np.ptp(cells.groupby(name)["level"].mean().dropna()) for name in axes}
    pairs = sorted(
        itertools.combinations(axes, 2), key=lambda pair: -sum(map(effect.__getitem__, pair))
    )
    grids = [
        cells.pivot_table("level", down, across, sort=False, dropna=False)
        for down, across in pairs[:_MOST_MAPS]
    ]
    low, high = min(grid.min(axis=None) for grid in grids), max(g.max(axis=None) for g in grids)
    low, high = (0, 100) if measure == "success" else (low, high)
    figure, panels = plotting.panels(len(grids), (4.0 if len(grids) > 1 else 6.0, 3.4))
    for panel, grid in zip(panels, grids, strict=True):
        image = panel.imshow(grid, vmin=low, vmax=high, origin="lower", aspect="auto")
        for axis, values in ((panel.xaxis, grid.columns), (panel.yaxis, grid.index)):
            places = range(0, len(values), 1 + len(values) // 12)
            axis.set_ticks(places, [charts.plain(values[place]) for place in places])
            axis.set_label_text(values.name)
        for (y, x), value in np.ndenumerate(grid) if grid.size <= _MOST_ANNOTATED else ():
            colour = "black" if value > (low + high) / 2 else "white"
            text = f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
            panel.text(x, y, text, ha="center", va="center", color=colour)
    figure.colorbar(image, ax=panels, label=label)
    caption = (
        "The pairs of settings that matter most. Each square is a mean over all other settings."
    )
    yield Section("heat_maps", "Heat maps", caption, figure=figure)


def _against_time(cells: pd.DataFrame, measure: str) -> Section:
    points = [
        ({"agent": row["agent"], "ms per plan": float(row["ms per plan"])}, row[measure])
        for row in cells.to_dict("records")
    ]
    caption = (
        "A point for each cell, with its 95% interval. The time is the median of one decision,"
        " perception included, one episode at a time. Cells that share a program share a time."
    )
    title = f"{measure.capitalize()} against time per plan"
    return Section("time", title, caption, figure=charts.scatter(points, "ms per plan"))
