"""What scoring a log leaves: predictions.csv, the tables and the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from ml_collections import ConfigDict

from experiments.harness import (
    datasets,
    device,
    files,
    metrics,
    outputs,
    plotting,
    provenance,
    report,
)
from experiments.harness.errors import UserError
from experiments.harness.progress import progress
from experiments.harness.report import Section
from experiments.harness.run_folder import Run
from experiments.harness.statistics import Rate, Shown
from experiments.harness.tables import Table, as_text
from experiments.harness.train_loop import Params
from experiments.systems.generic.logs import data, training
from wm.vector import scoring
from wm.vector.scoring import Scorer

FILES = ("predictions.csv", "summary.json", "report.html", *outputs.tables("results"))
_MOST_PANELS = 12
_POOLED = "Errors are averaged over the columns, each as a share of its change."


def diagnose(config: ConfigDict, params: Params) -> dict[str, pd.DataFrame]:
    """The open-loop error as a share of that of no change, for tables that compare models."""
    path = config.eval.path
    log = data.to_score(config, params["summary"]) if path else data.collect(config)
    errors = training.scorer(config, params, log, not path).open_loop(config.eval.horizon)
    shares = scoring.relative(errors)[scoring.MODEL]
    labelled = pd.concat({"error / that of no change": shares}, names=["measure"])
    return {"open_loop": labelled.reset_index(name="value")}


def write(run: Run, params: Params, out: Path) -> str:
    """Fills the folder, and returns what to print."""
    config, path = run.config, run.config.eval.path
    log = data.to_score(config, params["summary"]) if path else datasets.read(run.data_folder)
    if not log:
        raise UserError(
            f"{run.data_folder} is empty. The training command fills it again; or name a log"
            " to score with --config.eval.path."
        )
    scorer = training.scorer(config, params, log, trained_on=not path)
    _write_predictions(out / "predictions.csv", scorer.predictions())

    errors = scorer.open_loop(config.eval.horizon)
    scope = f"{len(log['episode']):,} transitions in {log['episode'][-1] + 1:,} episodes" + (
        f" of {path}." if path else ", each predicted by members that never saw its episode."
    )
    table = _one_step(scorer)
    table.save(out / "results")
    sections = [
        Section(
            "results", "One step ahead", "Mean absolute errors, in each column's units.", table
        ),
        _open_loop(errors),
        _calibration(scorer),
        *report.training_curves(metrics.read(run.folder)),
    ]
    fitted = " The intervals were scaled to these same errors, so test them on another log."
    said = f"{scope}{'' if path else fitted}\n{scoring.verdict(errors)} {_POOLED}"
    report.write(out, "A world model from logs", said, sections, run.settings)
    origin = {"config": config.to_dict(), "device": device.describe()} | provenance.today()
    files.write_json(out / "summary.json", report.numbers(sections) | {"verdict": said} | origin)
    return "\n\n".join(["Mean absolute errors one step ahead.", table.text(), said])


def _write_predictions(path: Path, predictions: pd.DataFrame) -> None:
    """Arrow writes numbers many times faster than pandas does."""
    header = predictions[:0].rename(columns=as_text).to_csv(index=False, lineterminator="\n")
    table = pyarrow.Table.from_pandas(predictions)
    with (
        files.replacing(path) as scratch,
        scratch.open("wb") as file,
        progress(f"writing {path.name}", len(table), "rows") as advance,
    ):
        file.write(header.encode())
        for batch in table.to_batches(training.ROWS_PER_CALL):
            pyarrow.csv.write_csv(batch, file, pyarrow.csv.WriteOptions(include_header=False))
            advance(len(batch))


def _one_step(scorer: Scorer) -> Table:
    covered = scorer.covered(scoring.CALIBRATED_LEVEL)
    return Table(
        [
            {"column": name}
            | {predictor: Shown(error, ".3g") for predictor, error in own.items()}
            | {"inside the 90% interval": Rate.of(covered[name])}
            for name, own in scorer.one_step().items()
        ]
    )


def _open_loop(errors: pd.DataFrame) -> Section:
    shown, shares = errors.columns[:_MOST_PANELS], scoring.relative(errors)
    figure, axes = plotting.panels(len(shown), (3.6, 2.8))
    for panel, name in zip(axes, shown, strict=True):
        for predictor, own in errors[name].groupby("predictor", sort=False):
            panel.plot(own.droplevel("predictor"), marker=".", label=predictor)
        panel.set_title(name, parse_math=False)
        top = 1.5 * errors[name].drop(scoring.LINEAR, level=0).max()  # A linear one may explode.
        panel.set(xlabel="steps ahead", ylabel="mean absolute error")
        panel.set_ylim(0, min(top, panel.get_ylim()[1]) or None)
        panel.locator_params(axis="x", integer=True)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    rows = shares.drop(columns=scoring.STILL).dropna().reset_index().to_dict("records")
    caption = (
        f"From up to {scoring.MOST_STARTS:,} rows, each predictor is fed its own predictions and"
        " the logged actions. The table gives its"
        " error as a share of that of “nothing changes”, averaged over the columns."
    )
    return Section(
        "open_loop", "Open-loop error against horizon", caption, Table(rows or [{}]), figure
    )


def _calibration(scorer: Scorer) -> Section:
    shares = pd.DataFrame({level: scorer.covered(level).mean() for level in scoring.LEVELS}).T
    figure, (panel,) = plotting.panels(1, (5.5, 3.6))
    panel.plot([0, 100], [0, 100], color="0.7", linestyle=":")
    lines = panel.plot(100 * np.array(scoring.LEVELS), 100 * shares.to_numpy(), marker=".")
    if len(lines) <= _MOST_PANELS:
        panel.legend(lines, [name.replace("$", r"\$") for name in shares], frameon=False)
    panel.set(xlabel="interval (%)", ylabel="true values inside (%)")
    caption = "One step ahead. A calibrated model follows the diagonal."
    return Section("calibration", "Calibration of the intervals", caption, figure=figure)
