"""A planner with its settings and horizon, as one pytree that an agent can hold."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

from flax import struct
from jaxtyping import PRNGKeyArray

from planners import cem, mppi

Planner = Callable[
    [Any, cem.CostFn, cem.State, PRNGKeyArray, cem.Constraint], tuple[cem.State, cem.Info]
]
PLANNERS: dict[str, Planner] = {"cem": cem.plan, "mppi": mppi.plan}


def fill(kind: Any, values: Mapping[str, Any]) -> Any:
    """Settings of that kind, from those of the values that they have fields for."""
    return kind(**{field.name: values[field.name] for field in dataclasses.fields(kind)})


class Search(struct.PyTreeNode):
    planner: Planner = struct.field(pytree_node=False)
    settings: Any
    horizon: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, planner: Planner, values: Mapping[str, Any]) -> Self:
        """Any planner but MPPI is given CEM's settings."""
        kind = mppi.Settings if planner is mppi.plan else cem.Settings
        return cls(planner, fill(kind, values), values["horizon"])

    def init(self, action_size: int) -> cem.State:
        return cem.init(self.horizon, action_size)

    def plan(
        self, cost: cem.CostFn, state: cem.State, key: PRNGKeyArray, constrain: cem.Constraint
    ) -> tuple[cem.State, cem.Info]:
        return self.planner(self.settings, cost, state, key, constrain)
