"""An outside environment, as the harness sees it."""

from typing import Any

import pandas as pd
from ml_collections import ConfigDict

from envs.outside import instances
from experiments.harness import statistics
from experiments.harness.robot import Robot
from experiments.systems.generic import agents, fields, figures, online, tasks


def _columns(rows: pd.DataFrame) -> dict[str, Any]:
    """Both scores, where the environment reports success."""
    measures = dict.fromkeys([statistics.measure(rows), "return"])
    scores = {measure: statistics.score(rows, measure) for measure in measures}
    return scores | {"mean steps": float(rows["steps"].mean())}


def _is_shareable(config: ConfigDict) -> bool:
    return bool(config.data.library == "brax" or config.eval.instances > 1)


SYSTEM = Robot(
    title="Planning through a probabilistic ensemble",
    schema=fields.SCHEMA,
    stages=online.stages,
    model=online.model,
    environment=tasks.environment,
    agent=online.agent,
    columns=_columns,
    sections=figures.sections,
    show=figures.show,
    observation_form=agents.observation_form,
    close=instances.close_all,
    is_shareable=_is_shareable,
)
