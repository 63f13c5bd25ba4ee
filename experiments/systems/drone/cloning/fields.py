"""The fields of a cloning config."""

from experiments.harness.schema import SHARED_FIELDS, Names, Number, Schema, switch
from experiments.systems.drone.fields import FLIGHT_FIELDS, STOP_RULE_FIELDS, TOY

AGENTS = {
    "cloning": ("selector", "policy", "stop_threshold"),
    "cloning_stop_rule": ("selector", "policy"),
    "expert": (),
    "random": (),
}

SCHEMA = Schema(
    SHARED_FIELDS
    | FLIGHT_FIELDS
    | STOP_RULE_FIELDS
    | {
        "data.scenes": Number(int, 1, 10**6),
        "model.bins": Number(int, 0, 4096),
        "model.chunk": Number(int, 1, 64),
        "model.position_labels": switch,
        "model.selected": switch,
        "train.threshold_episodes": Number(int, 1, 10**5),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    agents=AGENTS,
    episodes_per_scene=2,
    toy=TOY | {"train.threshold_episodes": 4},
)
