"""An outside environment, as the harness sees it."""

from experiments.harness.system import System
from experiments.systems.generic import fields, figures, online, tasks

SYSTEM = System(
    title="Planning through a probabilistic ensemble",
    schema=fields.SCHEMA,
    stages=online.stages,
    model=online.model,
    environment=tasks.environment,
    agent=online.agent,
    columns=lambda rows: {"mean steps": float(rows["steps"].mean())},
    sections=figures.sections,
    demo=figures.demo,
)
