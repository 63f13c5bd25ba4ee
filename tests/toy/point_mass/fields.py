from experiments.harness import search_fields
from experiments.harness.schema import SHARED_FIELDS, Names, Number, Schema

AGENTS = {"planner": ("dynamics",), "random": ()}

SCHEMA = Schema(
    SHARED_FIELDS
    | search_fields.FIELDS
    | {
        "data.shards": Number(int, 1),
        "env.radius": Number(float, 0),
        "planner.effort_weight": Number(float, 0),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    search_fields.check,
    agents=AGENTS,
    diagnostics={"gain": ("axis",)},
    toy={"train.steps": 20},
    defaults=search_fields.DEFAULTS,
)
