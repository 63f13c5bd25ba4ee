from configs._fields import SEARCH, SHARED, Field, changed
from experiments.harness import search_limits
from experiments.harness.schema import Schema

FIELDS = changed(SHARED | SEARCH, {"system": "point_mass"}) | {
    "data.shards": Field(2, 1),
    "env.radius": Field(0.1),
    "planner.effort_weight": Field(0.0),
}
SCHEMA = Schema(
    FIELDS,
    search_limits.check,
    agents={"planner": ("dynamics",), "random": ()},
    diagnostics={"gain": ("axis",)},
    toy={"train.steps": 20},
)
