"""The systems, by the name in a config's `system` field. Each subpackage is wiring only."""

import importlib
from typing import TYPE_CHECKING

from experiments.harness.errors import UserError
from experiments.harness.schema import Schema

if TYPE_CHECKING:
    from experiments.harness.system import System

NAMES: tuple[str, ...] = ("drone", "drone.cloning", "drone.wind", "drone.relations")
NAMES += ("push", "generic", "generic.logs")


def schema(name: str) -> Schema:
    """The fields of a system's config. Unlike `load`, this imports no JAX."""
    if name not in NAMES:
        raise UserError(f"Unknown system {name!r}. Choose from: {', '.join(NAMES)}.")
    family, _, variant = name.partition(".")
    fields = importlib.import_module(f"{__name__}.{family}.fields")
    return getattr(fields, variant.upper() or "SCHEMA")


def load(name: str) -> "System":
    return importlib.import_module(f"{__name__}.{name}.system").SYSTEM
