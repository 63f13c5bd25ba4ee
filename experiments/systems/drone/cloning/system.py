"""The cloned drone, as the harness sees it."""

import dataclasses
import functools

from ml_collections import ConfigDict

from envs.drone.task import DroneEnv
from experiments.harness.errors import UserError
from experiments.harness.system import Demo, DemoRequest
from experiments.harness.train_loop import Params
from experiments.systems.drone import demo, figures, system
from experiments.systems.drone.cloning import agents, fields, training
from wm.cloning import Policy


def _demo(config: ConfigDict, params: Params, request: DemoRequest) -> Demo:
    if request.say is not None or request.scene is not None:
        raise UserError(
            "A cloned policy has no perception to check a sentence against. Replay an --episode."
        )
    name = request.agent or "cloning"
    return demo.replay(
        config, name, agents.make(name, config, params), request.episode or 0, DroneEnv()
    )


SYSTEM = dataclasses.replace(
    system.SYSTEM,
    title="The drone, end to end: behaviour cloning",
    schema=fields.SCHEMA,
    stages=training.stages,
    model=lambda config, params: functools.partial(agents.predict, Policy(**config.model), params),
    environment=lambda config: DroneEnv(),
    agent=agents.make,
    sections=lambda run, params: figures.flights(run.config, params, agents.make, DroneEnv()),
    demo=_demo,
)
