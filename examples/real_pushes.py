"""Compares our ensemble with a Gaussian process on real pushes, leaving each run out in turn.

    python examples/real_pushes.py real_pushes.csv --out=docs/results/real_pushes

Prints the table, and writes each push's errors to pushes.csv. Needs scikit-learn.
docs/logs.md describes the data and its columns.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy

from experiments.harness.tables import Table
from wm.vector.coordinates import Coordinates

STATE, ACTION = ["x", "y", "yaw"], ["push_x", "push_y", "push_dx", "push_dy"]
BLOCK_FRAME = Coordinates(frame=(0, 1, 2), points=((3, 4),), vectors=((5, 6),))
INSIDE = [f"{name}_inside" for name in STATE]

Forecast = tuple[np.ndarray, np.ndarray]
"""The mean and the standard deviation of the pose after each push."""


def transitions(log: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pose before each push, the push, and the pose after it."""
    before, after = log.groupby("run").head(-1), log.groupby("run").tail(-1)
    return before[STATE].to_numpy(), before[ACTION].to_numpy(), after[STATE].to_numpy()


def ensemble(seen: pd.DataFrame, unseen: pd.DataFrame) -> Forecast:
    """Trains and scores as a user would, at the default settings."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seen.to_csv(folder / "seen.csv", index=False)
        unseen.to_csv(folder / "unseen.csv", index=False)
        flags = [
            "--config=planar_push_logs",
            f"--config.data.path={folder / 'seen.csv'}",
            f"--config.eval.path={folder / 'unseen.csv'}",
            f"--workdir={folder / 'run'}",
        ]
        command = [sys.executable, "-m", "experiments.train_wm", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        predicted = pd.read_csv(folder / "run/eval/val/predictions.csv")
    return predicted[STATE].to_numpy(), predicted[[f"{name}_std" for name in STATE]].to_numpy()


def gaussian_process(seen: pd.DataFrame, unseen: pd.DataFrame) -> Forecast:
    """From the push to the motion, both in the block's frame. The outputs share one kernel."""
    from sklearn import gaussian_process, pipeline, preprocessing
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(np.ones(len(ACTION)), nu=2.5) + WhiteKernel()
    model = pipeline.make_pipeline(
        preprocessing.StandardScaler(),
        gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True),
    )
    pose, push, after = transitions(seen)
    model.fit(BLOCK_FRAME.features(pose, push), BLOCK_FRAME.change(pose, after))
    pose, push, _ = transitions(unseen)
    change, std = model.predict(BLOCK_FRAME.features(pose, push), return_std=True)
    return BLOCK_FRAME.moved(pose, change), np.sqrt(BLOCK_FRAME.variance(pose, std**2))


PREDICTORS = {"Our ensemble": ensemble, "A Gaussian process": gaussian_process}


def errors(unseen: pd.DataFrame, forecast: Forecast) -> pd.DataFrame:
    """A row for each push: its errors, and whether each true value is in the 90% interval."""
    mean, std = forecast
    error = np.abs(BLOCK_FRAME.wrapped(mean - transitions(unseen)[2]))
    rows = unseen[["run", "step"]].head(-1)
    rows = rows.assign(
        position_error_mm=1000 * np.hypot(error[:, 0], error[:, 1]),
        yaw_error_degrees=np.degrees(error[:, 2]),
    )
    rows[INSIDE] = (error <= scipy.stats.norm.ppf(0.95) * std).astype(int)
    return rows.round(3)


def table(rows: pd.DataFrame) -> Table:
    def inside(own: pd.DataFrame) -> str:
        x, y, yaw = own[INSIDE].sum()
        return f"{x}, {y} and {yaw} of {len(own)}"

    return Table(
        [
            {
                "Predictor": predictor,
                "Mean position error": f"{own['position_error_mm'].mean():.2f} mm",
                "Mean yaw error": f"{own['yaw_error_degrees'].mean():.2f}°",
                "x, y and yaw inside the 90% interval": inside(own),
            }
            for predictor, own in rows.groupby("predictor", sort=False)
        ]
    )


def differences(rows: pd.DataFrame) -> str:
    """Our error less the Gaussian process's, with a paired interval. The run is the unit."""
    lines = []
    for column, name, unit in (
        ("position_error_mm", "Position", " mm"),
        ("yaw_error_degrees", "Yaw", "°"),
    ):
        by_run = rows.pivot_table(column, "run", "predictor")
        ours, theirs = (by_run[predictor] for predictor in PREDICTORS)
        low, high = scipy.stats.ttest_rel(ours, theirs).confidence_interval()
        lines.append(
            f"- {name}: {(ours - theirs).mean():+.2f}{unit} (95% interval {low:+.2f} to"
            f" {high:+.2f}), and lower in {(ours < theirs).sum()} of {len(by_run)} runs."
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("log", type=Path, help="The pushes, as CSV.")
    parser.add_argument("--out", type=Path, default=Path("runs/real_pushes"), help="A folder.")
    arguments = parser.parse_args()
    if not arguments.log.is_file():
        parser.error(f"No file {arguments.log}.")

    log = pd.read_csv(arguments.log)
    rows = pd.concat(
        errors(unseen, predict(log[log["run"] != run], unseen)).assign(predictor=predictor)
        for predictor, predict in PREDICTORS.items()
        for run, unseen in log.groupby("run", sort=False)
    )
    arguments.out.mkdir(parents=True, exist_ok=True)
    rows.to_csv(arguments.out / "pushes.csv", index=False)
    print(f"{table(rows).markdown()}\n\nOurs less the Gaussian process's:\n{differences(rows)}")


if __name__ == "__main__":
    main()
