"""The pushing arm, as the harness sees it."""

from typing import Any

import pandas as pd

from experiments.harness.system import System
from experiments.systems.push import agents, data, demo, figures, tasks, training


def _columns(rows: pd.DataFrame) -> dict[str, Any]:
    solved = rows["steps"][rows["success"] == 1]
    return {
        "pushes to succeed": float(solved.mean()) if len(solved) else None,
        "mean return": float(rows["return"].mean()),
    }


SYSTEM = System(
    title="The pushing arm: cascaded variational inference",
    shards=data.shards,
    collect=data.collect,
    stages=training.stages,
    environment=tasks.environment,
    agent=agents.make,
    columns=_columns,
    sections=figures.sections,
    demo=demo.demo,
    conditions=tasks.conditions,
)
