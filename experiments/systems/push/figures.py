"""The arm's sections of the report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from envs.push.task import PushEnv
from experiments.harness import plotting
from experiments.harness.report import Section
from experiments.harness.robot import Played, Robot
from experiments.harness.run_folder import Run
from experiments.harness.system import eval_key
from experiments.harness.tables import Table
from experiments.harness.train_loop import Params
from experiments.systems.push import animation, drawing, tasks
from experiments.systems.push.diagnostics import MOVED_M, Diagnostics, subgoal_gaps
from experiments.systems.push.models import Models
from planners.shooting import take

ByTask = dict[PushEnv, list[Played]]

_EPISODES_SHOWN, _EPISODES_MEASURED = 3, 9
_PANEL_INCHES = (3.5, 2.5)


def sections(robot: Robot, run: Run, params: Params) -> Iterator[Section]:
    config, numbers = run.config, range(min(_EPISODES_MEASURED, run.config.eval.episodes))
    envs = [tasks.environment(config, task) for task in config.env.task.split(",")]
    played = {env: robot.replay(config, params, "cavin", numbers, env) for env in envs}
    gif = animation.animate(played[envs[-1]][0], f"cavin: {envs[-1].task}")
    reward = "dense" if envs[-1].dense else "sparse"
    caption = f"Episode 0. This and the episodes below are under the {reward} reward."
    yield Section("episode", "One episode", caption, gif=gif)
    yield _from_above(played)
    diagnostics = Diagnostics(Models.of(config, params), eval_key(config))
    yield _dynamics(diagnostics.dynamics_errors())
    yield _effects(diagnostics)
    yield _motions(diagnostics)
    yield _gaps(played)


def _from_above(played: ByTask) -> Section:
    shown = [episode for episodes in played.values() for episode in episodes[:_EPISODES_SHOWN]]
    figure, axes = plotting.panels(len(shown), _PANEL_INCHES, per_row=len(shown) // len(played))
    for panel, (env, _, _, row, ticks) in zip(axes, shown, strict=True):
        first = take(ticks.before.scene, 0)
        drawing.draw_table(panel, env.layouts[ticks.before.layout[0]])
        drawing.draw_objects(panel, first, alpha=0.25)
        drawing.draw_objects(panel, take(ticks.after.scene, -1))
        trails = np.concatenate([first.pose[None], *ticks.after.trail])[..., :2]
        for index in np.flatnonzero(first.present):
            colour = drawing.colours(first)[index]
            panel.plot(*drawing.plot_xy(trails[:, index]).T, color=colour, linewidth=1.2)
        title = f"{env.task} {row['episode']}: {row['outcome']}, {row['steps']} pushes"
        panel.set_title(title, fontsize="medium")
    caption = "cavin's first episodes: where objects began (pale), went and ended. The mug is red."
    return Section("episodes", "Episodes from above", caption, figure=figure)


def _dynamics(errors: pd.DataFrame) -> Section:
    millimetres = (1000 * errors.set_index("pushes")).groupby("pushes")
    median = millimetres.median()
    low = millimetres["f"].quantile(0.25)
    high = millimetres["f"].quantile(0.75)
    figure, (panel,) = plotting.panels(1, (6.5, 3.2))
    panel.plot(median, marker=".", label=list(median.columns))
    panel.fill_between(low.index, low, high, alpha=0.2, label="f, 25th to 75th percentile")
    plotting.label(panel, "pushes ahead", "median error (mm)", loc="center right")
    shown = median.filter([1, 2, 3, 6, 12], axis=0).rename("after {} (mm)".format)
    rows = shown.T.reset_index(names="predictor").to_dict("records")
    caption = (
        "The open-loop error in the centres of objects that the first push moved, from one"
        " observation, in task-free play. It includes the error of perception."
    )
    return Section("dynamics", "The error of f against the horizon", caption, Table(rows), figure)


def _effects(diagnostics: Diagnostics) -> Section:
    centres, shifts = diagnostics.effect_samples(64)
    figure, (panel,) = plotting.panels(1, (7.0, 4.6))
    drawing.draw_table(panel)
    drawing.draw_objects(panel, diagnostics.scene, alpha=0.5)
    samples, moved = np.nonzero(abs(shifts) > MOVED_M)
    colours = 0.8 * drawing.colours(diagnostics.scene)[moved]
    drawing.draw_arrows(panel, centres[moved], shifts[samples, moved], colours, width=0.003)
    caption = "Where h takes the objects of one scene, for 64 effect codes drawn from the prior."
    return Section("effects", "What effect codes do", caption, figure=figure)


def _motions(diagnostics: Diagnostics) -> Section:
    centres, _ = diagnostics.effect_samples(0)
    subgoal, motions, ends = diagnostics.motion_samples(6)
    main = abs(subgoal - centres).argmax()
    across, down = drawing.plot_xy((subgoal[main] + complex(*motions[0, 0, :2])) / 2)
    figure, axes = plotting.panels(len(motions), (3.2, 2.6))
    for panel, pushes, end in zip(axes, motions, ends, strict=True):
        drawing.draw_table(panel)
        drawing.draw_objects(panel, diagnostics.scene, alpha=0.5)
        drawing.draw_arrows(panel, pushes[:, :2], pushes[:, 2:], ["black", "0.35", "0.6"], 0.008)
        panel.plot(*drawing.plot_xy(subgoal[main]), "o", color="white", markeredgecolor="black")
        panel.plot(*drawing.plot_xy(end[main]), "x", color="tab:red", zorder=4)
        panel.set(xlim=(across - 0.3, across + 0.3), ylim=(down + 0.25, down - 0.25))
    caption = (
        "The three pushes that g decodes from one effect code and six motion codes. The circle is"
        " the subgoal, and the cross is where f expects the object to end. The nearest is chosen."
    )
    return Section("motions", "Different motions for one effect", caption, figure=figure)


def _gaps(played: ByTask) -> Section:
    figure, (panel,) = plotting.panels(1, (6.5, 3.6))
    rows = []
    for env, episodes in played.items():
        asked, gap = (1000 * pd.concat(subgoal_gaps(each.ticks) for each in episodes)).to_numpy().T
        panel.plot(asked, gap, ".", alpha=0.6, label=env.task)
        figures = (
            (np.median(asked), np.median(gap), np.quantile(gap, 0.9)) if len(gap) else 3 * (None,)
        )
        names = ("median distance (mm)", "median gap (mm)", "90th percentile gap (mm)")
        values = (None if value is None else float(value) for value in figures)
        rows.append(
            {"task": env.task, "subgoals": len(gap), **dict(zip(names, values, strict=True))}
        )
    panel.axline((0, 0), slope=1, color="0.6", linestyle=":", label="nothing moved")
    plotting.label(panel, "distance to the subgoal (mm)", "gap after the pushes (mm)")
    panel.set_xlim(0, None)
    caption = "From each of cavin's subgoals to where the objects truly ended, for the worst one."
    return Section("gaps", "Subgoals against what happened", caption, Table(rows), figure)
