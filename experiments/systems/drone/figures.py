"""The drone's sections of the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from experiments.harness import plotting
from experiments.harness.report import Section
from experiments.harness.robot import Played, Robot
from experiments.harness.run_folder import Run
from experiments.harness.statistics import Rate
from experiments.harness.system import eval_agents
from experiments.harness.tables import Table
from experiments.harness.train_loop import Params
from experiments.systems.drone import drawing
from experiments.systems.drone.diagnostics import Diagnostics

_PAIRS_SHOWN = 3
_DISTANCE_BANDS_M = (0, 1, 2, 3, 4, np.inf)


def sections(robot: Robot, run: Run, params: Params) -> Iterator[Section]:
    yield from flights(robot, run, params)
    diagnostics = Diagnostics(run.config, params)
    yield _perception(diagnostics.perception())
    yield _rollouts(diagnostics.rollouts())
    yield _direction_probe(diagnostics.direction_probe())


def flights(robot: Robot, run: Run, params: Params, env: Any = None) -> Iterator[Section]:
    config, shown = run.config, range(min(2 * _PAIRS_SHOWN, run.config.eval.episodes))
    flown = {name: robot.replay(config, params, name, shown, env) for name in eval_agents(config)}
    gif = drawing.animate(flown.get("latent", next(iter(flown.values())))[0])
    yield Section("flight", "One flight", "Episode 0, at twice the real speed.", gif=gif)
    yield _from_above(flown)


def _from_above(flights: dict[str, list[Played]]) -> Section:
    pairs = (len(next(iter(flights.values()))) + 1) // 2
    figure, axes = plotting.panels(len(flights) * pairs, (3.3, 2.1), per_row=pairs)
    for index, (name, own) in enumerate(flights.items()):
        for *_, row, ticks in own:
            pair, second = divmod(row["episode"], 2)
            panel = axes[index * pairs + pair]
            scene, path = drawing.scene_of(ticks), drawing.path_of(ticks)
            if not second:
                drawing.draw_scene(panel, scene)
                panel.set(xticks=[], yticks=[], ylabel=name if pair == 0 else "")
                title = f"episodes {2 * pair} and {2 * pair + 1}" if index == 0 else ""
                panel.set_title(title, fontsize="medium")
            colour = drawing.pillar_rgb(scene, ticks.before.mission.target[0])
            panel.plot(*path[:, :2].T, color=colour)
            panel.plot(*path[-1, :2], "k." if row["success"] else "kx")
    caption = (
        "The first pairs. A path has its target's colour, and ends in a dot for a success or a"
        " cross for a failure. The pale discs are the goal circles, of radius 0.4 m."
    )
    return Section("flights", "Flights from above", caption, figure=figure)


def _perception(frames: pd.DataFrame) -> Section:
    rows = [
        {
            "distance to the goal (m)": f"{band.left:g}–{band.right:g}".replace("–inf", " or more"),
            "frames": len(group),
            "target in view": Rate.of(group["in_view"]),
            "median error, all frames (m)": float(group["error_m"].median()),
            "median error, in view (m)": float(seen.median()) if len(seen) else None,
            "under 0.4 m, in view": Rate.of(seen < 0.4),
        }
        for band, group in frames.groupby(
            pd.cut(frames["distance_m"], _DISTANCE_BANDS_M, right=False), observed=True
        )
        for seen in [group["error_m"][group["in_view"]]]
    ]
    visible = frames[frames["in_view"]]
    by_distance = visible.groupby(visible["distance_m"] // 0.5 * 0.5 + 0.25)["error_m"]
    low, median, high = (by_distance.quantile(share) for share in (0.1, 0.5, 0.9))
    figure, (panel,) = plotting.panels(1, (6.5, 3.2))
    panel.fill_between(low.index, low, high, alpha=0.2, label="10th to 90th percentile")
    panel.plot(median, marker=".", label="median")
    plotting.label(panel, "distance to the goal (m)", "error with the target in view (m)")
    caption = (
        "The error in the perceived offset to the hover point, before filtering, over expert and"
        " exploration flights. Frames of one flight are not independent, so intervals are narrow."
    )
    return Section("perception", "Perception error", caption, Table(rows), figure)


def _rollouts(errors: pd.DataFrame) -> Section:
    medians = errors.groupby(["kind", "predictor", "time_s"])["error_m"].median()
    kinds = [kind for kind in ("expert", "random_walk") if kind in medians]
    figure, axes = plotting.panels(len(kinds))
    rows = []
    for panel, kind in zip(axes, kinds, strict=True):
        for predictor in ("learned", "integrator"):
            curve = medians[kind, predictor]
            panel.plot(curve, marker=".", label=predictor)
            at = {f"at {time:g} s (m)": float(error) for time, error in curve.iloc[::5].items()}
            rows.append({"flights": kind, "predictor": predictor, **at})
        plotting.label(panel, "time ahead (s)", "median error (m)")
        panel.set(title=kind, ylim=(0, 1.1 * medians.max()))
    caption = "The error in the offset predicted under recorded commands, from the perceived one."
    return Section("rollouts", "Rollout error", caption, Table(rows), figure)


def _direction_probe(probes: pd.DataFrame) -> Section:
    means = probes.groupby("direction", sort=False).mean()
    figure, (panel,) = plotting.panels(1, (6.5, 3.0))
    ratios = (probes["predicted_m"] / probes["true_m"]).groupby(probes["direction"], sort=False)
    panel.axhspan(0.9, 1.1, color="tab:green", alpha=0.12, linewidth=0)
    boxes = [values for _, values in ratios]
    panel.boxplot(boxes, tick_labels=list(means.index), whis=(5, 95), showfliers=False)
    panel.set(ylabel="predicted / true distance")
    rows = [
        {
            "direction": direction,
            "predicted (m)": float(mean["predicted_m"]),
            "true (m)": float(mean["true_m"]),
            "predicted / true": float(mean["predicted_m"] / mean["true_m"]),
            "predicted / commanded": float(mean["predicted_m"] / mean["commanded_m"]),
        }
        for direction, mean in means.iterrows()
    ]
    caption = (
        "One command of 0.5 m/s, held for 1 s from a hover: the learned dynamics against the"
        " simulator. The table has means; boxes span the 5th to 95th percentile of single flights."
    )
    return Section("direction_probe", "Direction probe", caption, Table(rows), figure)
