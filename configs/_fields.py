"""How a config declares its fields, and the fields that several systems have.

A field is declared once, with its default and the values that it may take.
docs/configuration.md says what each one means.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict


class Field(NamedTuple):
    """Its values have the type of its default."""

    default: Any
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()
    own: bool = False  # Besides the choices, it takes a function of the user's, as file.py:name.
    stock: bool = False  # It is a setting of the stock model, which a user's does not have.
    # It was added later, so configs and stored runs may lack it. Never change such a default.
    optional: bool = False


Fields = dict[str, Field]


def changed(fields: Fields, defaults: Mapping[str, Any]) -> Fields:
    """The same fields, with other defaults."""
    return fields | {name: fields[name]._replace(default=new) for name, new in defaults.items()}


def config_of(fields: Fields) -> ConfigDict:
    nested: dict[str, Any] = {}
    for name, field in fields.items():
        *groups, last = name.split(".")
        group = nested
        for part in groups:
            group = group.setdefault(part, {})
        group[last] = field.default
    return ConfigDict(nested)


SHARED = {
    "system": Field(""),
    "seed": Field(0, 0, 2**31 - 1),
    "train.steps": Field(4000, 1, 10**9),
    "train.batch_size": Field(128, 1, 16_384),
    "train.learning_rate": Field(0.01),
    "train.checkpoint_every": Field(1000, 1),
    "train.init_from": Field("", optional=True),
    "eval.split": Field("val", choices=("train", "val", "test")),
    "eval.seed": Field(0, 0, 2**31 - 1),
    "eval.episodes": Field(200, 1, 10**6),
    "eval.batch_size": Field(1, 1, 65_536),
    "eval.agents": Field(""),
}
OWN_MODEL = {"model.name": Field("default", choices=("default",), own=True, optional=True)}
SEARCH = {
    "planner.name": Field("cem", choices=("cem", "mppi"), own=True, optional=True),
    "planner.cost": Field("default", choices=("default",), own=True, optional=True),
    "planner.precision": Field("auto", choices=("auto", "bfloat16", "float32"), optional=True),
    "planner.samples": Field(64, 2, 65_536),
    "planner.horizon": Field(8, 1, 256),
    "planner.rounds": Field(4, 1, 100),
    "planner.elites": Field(8, 1),
    "planner.initial_std": Field(0.3),
    "planner.min_std": Field(0.001),
    "planner.noise_exponent": Field(0.0, 0, 10, optional=True),
    "planner.elite_reuse": Field(0.0, 0, 1, optional=True),
    "planner.temperature": Field(0.01, 1e-9, optional=True),
}
