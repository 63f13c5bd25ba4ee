"""What the harness knows of a cloning config without loading JAX."""

from configs import drone_cloning
from experiments.harness.schema import Schema
from experiments.systems.drone import fields

SCHEMA = Schema(
    drone_cloning.FIELDS,
    agents={
        "cloning": ("selector", "policy", "stop_threshold"),
        "cloning_stop_rule": ("selector", "policy"),
        "expert": (),
        "random": (),
    },
    episodes_per_scene=2,
    toy=fields.TOY | {"train.threshold_episodes": 4},
)
