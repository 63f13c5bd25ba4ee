"""A study's figures. Rates are drawn in percent, with their intervals."""

import itertools
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, ScalarFormatter

from experiments.harness import plotting
from experiments.harness.statistics import Mean, Rate, level
from experiments.harness.studies.spec import Labels
from experiments.harness.studies.tabulation import Point, describe, group, without

_MARKERS = "osD^vPX"


def dots(points: list[Point]) -> Figure:
    """A line of the table on each line of the figure."""
    figure, (panel,) = plotting.panels(1, (8.0, 0.8 + 0.27 * len(points)))
    middle, spans = _heights([value for _, value in points])
    panel.errorbar(middle, range(len(points)), xerr=spans, fmt="o", markersize=4, clip_on=False)
    panel.set_yticks(range(len(points)), [_name(labels) for labels, _ in points])
    panel.set(ylim=(len(points) - 0.5, -0.5), xlabel=score_label(points))
    panel.set_xlim((0, 100) if isinstance(points[0][1], Rate) else None)
    panel.grid(axis="x", alpha=0.3)
    return figure


def curves(points: list[Point], across: str, panels: str, y_label: str | None = None) -> Figure:
    """Values against the `across` label, with a curve for each combination of the others."""
    places = list(dict.fromkeys(labels[across] for labels, _ in points))
    y_label = score_label(points) if y_label is None else y_label
    named = any(not isinstance(place, int | float) for place in places)
    series = [name for name, _ in group(points, lambda labels: without(labels, across, panels))]
    groups = group(points, lambda labels: labels.get(panels))
    figure, axes = plotting.panels(len(groups), (3.9 if len(groups) > 1 else 6.0, 3.4))
    for panel, (title, shown) in zip(axes, groups, strict=True):
        for name, own in group(shown, lambda labels: without(labels, across, panels)):
            index, x = series.index(name), np.array([labels[across] for labels, _ in own], object)
            if named:
                x = np.array([places.index(labels[across]) for labels, _ in own], float)
                x += 0.4 * (index - (len(series) - 1) / 2) / len(series)
            middle, spans = _heights([value for _, value in own])
            marker = _MARKERS[index % len(_MARKERS)]
            style: dict[str, Any] = {"color": f"C{index}", "marker": marker, "markersize": 4}
            line = "" if all(isinstance(place, str) for place in places) else "-"
            panel.errorbar(
                x, middle, spans, linestyle=line, elinewidth=0.8, label=_name(name), **style
            )
        panel.set(title=plain(title or ""), xlabel=plain(across), ylabel=y_label)
        if named:
            panel.set_xticks(range(len(places)), list(map(plain, places)))
            panel.tick_params("x", labelrotation=25 * (sum(len(str(p)) for p in places) > 28))
        else:
            _number_axis(panel, places)
        low, high = panel.get_ylim()
        from_zero = (min(0, low), max(0, 1.05 * high))
        panel.set_ylim((-3, 103) if isinstance(points[0][1], Rate) else from_zero)
        panel.grid(axis="y", alpha=0.3)
    if len(series) > 1:
        entries = (zip(*panel.get_legend_handles_labels(), strict=True) for panel in axes)
        handles = {name: handle for handle, name in itertools.chain(*entries)}
        figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
        figure.set_figwidth(figure.get_figwidth() + 0.8 + 0.08 * max(map(len, handles), default=0))
    return figure


def scatter(points: list[Point], across: str) -> Figure:
    """Values against a positive label, on a logarithmic axis, in a colour for each other label."""
    figure, (panel,) = plotting.panels(1, (6.5, 3.6))
    for name, own in group(points, lambda labels: without(labels, across)):
        x, (middle, spans) = [labels[across] for labels, _ in own], _heights([v for _, v in own])
        panel.errorbar(x, middle, spans, fmt="o", markersize=4, elinewidth=0.6, label=_name(name))
    places = [labels[across] for labels, _ in points]
    panel.set(xlabel=across, ylabel=score_label(points), xscale="log")
    panel.set_xlim(min(places) / 1.6, max(places) * 1.6)
    panel.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    panel.xaxis.set_major_formatter("{x:g}")
    panel.set_ylim((-3, 103) if isinstance(points[0][1], Rate) else None)
    panel.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def score_label(points: list[Point]) -> str:
    return "success (%)" if isinstance(points[0][1], Rate) else "mean return"


def _number_axis(panel: Any, places: list[float]) -> None:
    if max(places) > 20 * min(places) > 0:
        panel.set_xscale("log")
        panel.xaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
    if len(places) <= 8:
        panel.set_xticks(places)


def _heights(values: list[Any]) -> tuple[np.ndarray, np.ndarray | None]:
    if not isinstance(values[0], Rate | Mean):
        return np.array(values), None
    middle, low, high = np.array(list(map(level, values))).T
    return middle, np.abs([middle - low, high - middle])


def _name(labels: Labels) -> str:
    return plain(describe(labels))


def plain(value: Any) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text.replace("$", r"\$")  # Matplotlib reads dollars as mathematics.
