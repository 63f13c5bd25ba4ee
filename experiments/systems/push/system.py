"""The pushing arm, as the harness sees it."""

from typing import Any

import pandas as pd

from experiments.harness import collection
from experiments.harness.robot import Robot
from experiments.harness.statistics import Rate
from experiments.systems.push import agents, animation, data, fields, figures, tasks, training
from experiments.systems.push.models import Models


def _columns(rows: pd.DataFrame) -> dict[str, Any]:
    solved = rows[rows["success"] == 1]
    with_a_target = solved[solved["task"] != "clearing"]
    return {
        "pushes to succeed": float(solved["steps"].mean()) if len(solved) else None,
        "by moving an obstacle first": Rate.of(with_a_target["first_moved"] > 0),
        "mean return": float(rows["return"].mean()),
    }


SYSTEM = Robot(
    title="The pushing arm: cascaded variational inference",
    schema=fields.SCHEMA,
    shards=lambda config: collection.shard_count(config.data.episodes),
    collect=data.collect,
    stages=training.stages,
    model=Models.of,
    environment=tasks.environment,
    agent=agents.make,
    columns=_columns,
    sections=figures.sections,
    show=animation.show,
)
