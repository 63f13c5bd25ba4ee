"""The report's learning curve, and the animation of one episode."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from experiments.harness import collection, datasets, plotting, statistics
from experiments.harness.online import IF_DAMAGED
from experiments.harness.report import Section
from experiments.harness.robot import Demo, Played, Robot
from experiments.harness.run_folder import Run
from experiments.harness.train_loop import Params

_MOST_FRAMES = 80
_MOST_NAMED = 10


def sections(robot: Robot, run: Run, params: Params) -> Iterator[Section]:
    if not (shards := datasets.read_each(run.data_folder, IF_DAMAGED)):
        return
    rows = collection.joined(shards)
    steps = pd.DataFrame({name: rows[name] for name in ("episode", "step", "reward", "last")})
    each = steps.groupby("episode").agg({"step": "max", "reward": "sum", "last": "any"})
    whole, unfinished = each[each["last"]], each[~each["last"]]
    figure, (panel,) = plotting.panels(1, (7.0, 3.4))
    panel.plot(whole["step"] + 1, whole["reward"], "o", markersize=4, label="whole episode")
    if len(unfinished):
        style: dict[str, Any] = {"markersize": 4, "fillstyle": "none", "label": "unfinished"}
        panel.plot(unfinished["step"] + 1, unfinished["reward"], "s", **style)
        panel.legend(frameon=False)
    panel.set(xlabel="environment steps", ylabel="return", xlim=(0, None))
    panel.grid(alpha=0.3)
    caption = "Each episode of training. Rounds act at random until there is a model to plan by."
    if failed := sum(len(shard.get("failed", ())) for shard in shards.values()):
        caption += f" {failed} more ended in sim_error, and were not learned from."
    yield Section("learning", "Return against environment steps", caption, figure=figure)


def show(config: ConfigDict, played: Played) -> Demo:
    """Observations, actions and return as they unfold, which needs no renderer."""
    _, name, _, row, ticks = played
    traces = {
        "observation": ticks.after,
        "action": ticks.decision.action,
        "return so far": ticks.status.reward.cumsum()[:, None],
    }
    figure, panels = plotting.panels(len(traces), (8.0, 1.8), per_row=1)
    figure.set_dpi(80)
    figure.suptitle(f"{name} in {config.data.env_id}, episode {row['episode']}", parse_math=False)
    lines: list[tuple[Any, np.ndarray]] = []
    for panel, (label, values) in zip(panels, traces.items(), strict=True):
        own = panel.plot(values, linewidth=1)
        lines += zip(own, values.T, strict=True)
        panel.set(ylabel=label, xlim=(0, len(values)), ylim=panel.get_ylim())
        if 1 < len(own) <= _MOST_NAMED:
            numbers = map(str, range(len(own)))
            panel.legend(own, numbers, ncols=2, fontsize="small", loc=(1.01, 0), frameon=False)
    panels[-1].set_xlabel("step")
    ends = np.linspace(1, row["steps"], min(row["steps"], _MOST_FRAMES)).astype(int)

    def update(frame: int) -> None:
        for line, values in lines:
            line.set_data(range(ends[frame]), values[: ends[frame]])

    gif = plotting.animate(figure, [line for line, _ in lines], update, len(ends), 0.06)
    return Demo({"return": format(row["return"], statistics.number_format(row["return"]))}, gif)
