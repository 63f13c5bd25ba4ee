"""Writing a study's tables in every format, its figures and its report."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from experiments.harness import config, files, report, statistics
from experiments.harness.errors import UserError
from experiments.harness.report import Section
from experiments.harness.studies import charts
from experiments.harness.studies.results import Results
from experiments.harness.studies.spec import Study, TableSpec
from experiments.harness.studies.tabulation import Tabulation, without
from experiments.harness.system import System

_QUICK = "QUICK RUN, at toy scale: these numbers show only that every cell runs."
_SEEDS = (
    "The score under each training seed, and the standard deviation of those scores. Each seed"
    " plays its own share of the scenes, so equally good seeds would spread by the last column."
)
_POOLED = (
    "Each column over all rows. A scene is won if it has more successes than under the reference"
    " column, and the p is the two-sided sign test's."
)
_TESTS = (
    "For rates, the paired test is McNemar's exact one, on shared scenes, and Fisher's exact test"
    " ignores the pairing. For returns they are Student's paired test and Welch's, on training"
    " seeds if there are several. All are two-sided, and none is corrected for their number."
)


def publish(study: Study, results: Results, system_of: Callable[[str], System], out: Path) -> str:
    """Fills the empty folder `out`, and returns the main tables as text."""
    _check_whole(study, results)
    results.save(out)
    settings, sections, printed = results.origin["settings"], [], []
    mark = " (quick run, toy scale)" if settings["quick"] else ""
    dealt = (
        f" dealt among up to {seeds} training seeds," if (seeds := settings["seeds"]) > 1 else ""
    )
    subtitle = (
        f"{_QUICK if settings['quick'] else ''} Up to {settings['eval.episodes']} episodes a row,"
        f"{dealt} on the {settings['eval.split']} split, on {results.origin['device']}."
        f" {statistics.intervals(results.episodes)}"
    ).strip()
    if results.episodes.empty:
        subtitle = f"{_QUICK if settings['quick'] else ''} On {results.origin['device']}.".strip()
    for spec in study.tables:
        views = Tabulation(spec, results, system_of, study.settings["source"])
        own = list(_sections(spec, views, (spec.title or spec.name) + mark))
        own = list(map(_marked_quick, own)) if mark else own
        for section in own:
            if section.table:
                section.table.save(out / "tables" / section.name)
        assert own[0].table
        printed.append(f"{own[0].title}\n\n{own[0].table.text()}")
        sections += own
    report.write(
        out, study.settings["title"] + mark, subtitle, sections, config.flatten(results.origin)
    )
    files.write_json(out / "summary.json", report.numbers(sections) | results.origin)
    return "\n\n".join([*printed, subtitle])


def _check_whole(study: Study, results: Results) -> None:
    """Saved rows may have been cut short since."""
    played = results.origin["settings"]["eval.episodes"]
    for line in (line for table in study.tables if not table.diagnostic for line in table.lines):
        count = len(results.rows(line.cell))
        wanted = math.ceil(line.cell.share * played)
        if count != wanted:
            raise UserError(
                f"The saved rows hold {count} of the {wanted} episodes of {line.cell.agent} in the"
                f" cell {line.cell.name!r}. Restore episodes.csv, or drop --rows to play them."
            )


def _marked_quick(section: Section) -> Section:
    if section.figure:
        section.figure.suptitle("Quick run, toy scale", color="firebrick")
    return dataclasses.replace(section, name=f"{section.name}-quick")


def _sections(spec: TableSpec, views: Tabulation, title: str) -> Iterator[Section]:
    if spec.diagnostic:
        points = views.diagnostic()
        figure = charts.curves(
            points, spec.across, spec.panels, "" if spec.panels else spec.diagnostic
        )
        yield Section(spec.name, title, spec.caption, views.grid(points), figure)
        return
    points = views.successes()
    if spec.across:
        figure = charts.curves(points, spec.across, spec.panels)
        yield Section(spec.name, title, spec.caption, views.grid(points, summarise=True), figure)
    else:
        yield Section(spec.name, title, spec.caption, views.listing(), charts.dots(points))
    if spec.timed:
        # Along a curve, milliseconds take the place of a number that sets the budget.
        budget = "" if isinstance(points[0][0].get(spec.across), str) else spec.across
        timed = [
            (without(labels, budget) | {"ms per plan": ms}, rate)
            for (labels, rate), (_, ms) in zip(points, views.milliseconds(), strict=True)
        ]
        figure = charts.curves(timed, "ms per plan", spec.panels)
        caption = "The median time of one decision, perception included, one episode at a time."
        yield Section(f"{spec.name}-time", f"{title}: ms per plan", caption, views.times(), figure)
    for name, caption, table in (
        ("lines", "Every column of each cell.", views.listing() if spec.across else None),
        ("outcomes", "How the episodes ended.", views.outcomes()),
        ("seeds", _SEEDS, views.seeds()),
        ("pooled", _POOLED, views.pooled()),
        ("tests", _TESTS, views.tests()),
    ):
        if table:
            yield Section(f"{spec.name}-{name}", f"{title}: {name}", caption, table, folded=True)
