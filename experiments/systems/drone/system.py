"""The drone, as the harness sees it."""

from experiments.harness.system import System
from experiments.systems.drone import (
    agents,
    data,
    demo,
    diagnostics,
    fields,
    figures,
    scoring,
    training,
)

SYSTEM = System(
    title="The drone: perceive, select, plan",
    schema=fields.SCHEMA,
    shards=data.shards,
    collect=data.collect,
    stages=training.stages,
    model=lambda config, params: training.world_model(config).bind(params["world_model"]),
    environment=data.environment,
    agent=agents.make,
    columns=scoring.columns,
    sections=lambda run, params: figures.sections(run.config, params),
    demo=demo.demo,
    trials=scoring.trials,
    diagnose=diagnostics.summaries,
)
