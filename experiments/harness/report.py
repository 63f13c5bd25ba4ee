"""The self-contained HTML report, and a PDF of each of its figures."""

import base64
import dataclasses
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness import files, plotting
from experiments.harness.schema import Settings
from experiments.harness.statistics import Mean, Rate
from experiments.harness.tables import Table


@dataclasses.dataclass(frozen=True)
class Section:
    name: str  # Of the figure's PDF, and of the table in summary.json.
    title: str
    caption: str
    table: Table | None = None
    figure: Figure | None = None
    gif: bytes | None = None
    folded: bool = False  # Shown only when the reader opens it.


def numbers(sections: list[Section]) -> dict[str, Any]:
    """Every table's rows, for summary.json."""

    def plain(row: dict[str, Any]) -> dict[str, Any]:
        return {name: vars(x) if isinstance(x, Rate | Mean) else x for name, x in row.items()}

    return {each.name: list(map(plain, each.table.rows)) for each in sections if each.table}


def training_curves(rows: list[dict[str, Any]]) -> Iterable[Section]:
    if not rows:
        return
    stages = pd.DataFrame(rows).groupby("stage", sort=False)
    figure, axes = plotting.panels(len(stages))
    for panel, (stage, curves) in zip(axes, stages, strict=True):
        for name, values in curves.set_index("step").drop(columns="stage").items():
            if (values.fillna(0) != 0).any():
                style = {"color": "black"} if name == "loss" else {"linewidth": 1}
                panel.plot(values, label=name, marker="." if len(values) < 10 else None, **style)
        panel.set(title=stage, xlabel="step")
        if (curves["loss"] > 0).all():  # A log-likelihood turns negative.
            panel.set_yscale("log", nonpositive="mask")
        panel.legend(fontsize="small", ncols=2)
    caption = "Each stage's loss and its terms, over the training batches."
    yield Section("training", "Training curves", caption, figure=figure)


def write(
    folder: Path, title: str, subtitle: str, sections: list[Section], settings: Settings
) -> None:
    pictures = {}
    for section in sections:
        if section.figure is not None:
            png = _draw(section.figure, format="png", dpi=110)
            pictures[section.name] = f"image/png;base64,{base64.b64encode(png).decode()}"
            section.figure.set_layout_engine("none")  # Already laid out.
            pdf = _draw(section.figure, format="pdf", metadata={"CreationDate": None})
            files.write(folder / "figures" / f"{section.name}.pdf", pdf)
        elif section.gif is not None:
            pictures[section.name] = f"image/gif;base64,{base64.b64encode(section.gif).decode()}"
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template("report.html.jinja").render(
        title=title, subtitle=subtitle, sections=sections, pictures=pictures, settings=settings
    )
    files.write(folder / "report.html", page)


def _draw(figure: Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, **options)
    return buffer.getvalue()
