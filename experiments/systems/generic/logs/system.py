"""A model learned from logs, as the harness sees it."""

from collections.abc import Sequence
from typing import ClassVar

from ml_collections import ConfigDict

from envs.protocol import Agent
from experiments.harness.errors import UserError
from experiments.harness.outputs import Folder
from experiments.harness.run_folder import Run
from experiments.harness.system import System
from experiments.harness.train_loop import Params
from experiments.systems.generic import agents, fields
from experiments.systems.generic.logs import data, results, training


class _Logs(System):
    result_files: ClassVar[Sequence[str]] = results.FILES

    def check(self, run: Run, training: bool) -> None:
        if training:
            log = data.collect(run.config)
            if run.parent:
                data.with_inherited(run, log)
            if run.config.eval.path:
                data.to_score(run.config, log)

    def score(self, run: Run, params: Params, out: Folder) -> str:
        with out.replacing() as folder:
            said = results.write(run, params, folder)
        return f"{said}\n\npredictions: {out.path / 'predictions.csv'}"


def _agent(name: str, config: ConfigDict, params: Params) -> Agent:
    """It keeps each action within the range that the log holds."""
    if config.planner.cost == "default":
        raise UserError("A log has no reward, so its agent needs your cost: run.agent(cost=...).")
    bounds = params["summary"]["action_low"], params["summary"]["action_high"]
    return agents.planner(config, config.planner, training.model(config, params), None, bounds)


SYSTEM = _Logs(
    title="A world model from logs",
    schema=fields.LOGS,
    shards=lambda config: 1,
    collect=data.collect,
    with_inherited=data.with_inherited,
    stages=training.stages,
    model=training.model,
    agent=_agent,
    diagnose=results.diagnose,
    observation_form=agents.observation_form,
)
