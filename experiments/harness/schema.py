"""Which fields a system's config has, and which values they take. Checking needs no JAX."""

import contextlib
import dataclasses
import difflib
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

from configs._fields import Field
from experiments.harness import options
from experiments.harness.errors import UserError
from experiments.harness.extensions import Reference

Settings = dict[str, Any]
"""A config as a flat mapping, such as {"train.steps": 4000}."""

_KINDS = {int: "a whole number", float: "a number"}
_WHERE_LISTED = "docs/configuration.md lists the fields."


@dataclasses.dataclass(frozen=True)
class Number:
    kind: type[int] | type[float]
    low: float
    high: float = math.inf

    def __call__(self, value: Any) -> float:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            number = float(value)
            is_of_kind = math.isfinite(number) and self.kind(number) == number
            if is_of_kind and not isinstance(value, bool) and self.low <= number <= self.high:
                return self.kind(number)
        span = f"from {self.low:,} to {self.high:,}"
        span = f"at least {self.low:,}" if self.high == math.inf else span
        raise ValueError(f"must be {_KINDS[self.kind]}, {span}")


@dataclasses.dataclass(frozen=True)
class Choice:
    options: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        name = str(value).strip().lower()
        if name not in self.options:
            raise ValueError(f"must be one of: {', '.join(self.options)}")
        return name


@dataclasses.dataclass(frozen=True)
class Names:
    """A comma-separated list of names of one kind."""

    kind: str
    options: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        names = [name.strip() for name in str(value).lower().split(",") if name.strip()]
        for name in names or [""]:
            if name not in self.options:
                raise UserError(
                    f"Unknown {self.kind} {name!r}. Choose from: {', '.join(self.options)}."
                )
        return ",".join(dict.fromkeys(names))


def switch(value: Any) -> bool:
    return Choice(("true", "false"))(value) == "true"


Parser = Callable[[Any], Any]
"""Turns a value, typed or from a file, into a setting, or says in a ValueError what it must be."""


def _parser_of(field: Field) -> Parser:
    if field.choices:
        return Reference(field.choices) if field.own else Choice(field.choices)
    if (kind := type(field.default)) in (int, float):
        return Number(kind, field.low, field.high)
    return switch if kind is bool else lambda value: str(value).strip()


def _no_inputs(settings: Settings) -> dict[str, str]:
    return {}


def _anything_goes(settings: Settings) -> None:
    pass


@dataclasses.dataclass(frozen=True)
class Schema:
    fields: Mapping[str, Field]  # As the system's config declares them.
    check_together: Callable[[Settings], None] = _anything_goes  # Refuses clashing values.
    # For the fields whose values have a syntax of their own.
    parsers: Mapping[str, Parser] = dataclasses.field(default_factory=dict)
    # The training stages that each agent needs.
    agents: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    conditions: tuple[str, ...] = ()  # Fields whose listed values each get a row of results.
    episodes_per_scene: int = 1
    # The labels of each diagnostic that a table can show.
    diagnostics: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    toy: Settings = dataclasses.field(default_factory=dict)  # A quick run's upper limits.
    # A fingerprint of each outside file, or the version of each simulator, that training reads.
    inputs: Callable[[Settings], dict[str, str]] = _no_inputs
    online: bool = False  # Training acts in the user's environment, and so runs their code.
    carries_on: tuple[str, ...] = ()  # The other systems whose runs `train.init_from` may name.
    world: tuple[str, ...] = ()  # The fields besides `env.*` that decide which episodes are met.
    # One spelling for settings that mean the same, in a config and in a run's record.
    canonical: Callable[[Settings], Settings] = dict

    @functools.cached_property
    def defaults(self) -> Settings:
        """The values of the fields that a config, or a run's record, may leave out."""
        return {name: field.default for name, field in self.fields.items() if field.optional}

    def has(self, name: str) -> bool:
        """The options of a user's model or planner are checked once its file is loaded."""
        return name in self.fields or options.owner(name) in self.fields

    @property
    def main_agent(self) -> str:
        """The first of `agents`."""
        return next(iter(self.agents))

    def places(self, settings: Settings) -> set[str]:
        """The user's files and modules that those settings refer to."""
        named = (name for name in settings if isinstance(self._parser(name), Reference))
        return {str(settings[name]).rpartition(":")[0] for name in named}

    def world_of(self, settings: Settings) -> Settings:
        """The settings that decide which episodes are met."""
        return {k: v for k, v in settings.items() if k.startswith("env.") or k in self.world}

    def each_condition(self, settings: Settings) -> list[Settings]:
        values = (settings[name] for name in self.conditions)
        choices = (each.split(",") if isinstance(each, str) else [each] for each in values)
        return [dict(zip(self.conditions, row, strict=True)) for row in itertools.product(*choices)]

    def parse(self, name: str, value: Any, origin: str) -> Any:
        if not self.has(name):
            close = difflib.get_close_matches(name, self.fields, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else _WHERE_LISTED
            group, _, last = name.rpartition(".")
            if f"{group}.name" in self.fields:
                hint += f" An option of a {group} of your own is {group}.options.{last}."
            raise UserError(f"Unknown field {name!r} {origin}. {hint}")
        try:
            return self._parser(name)(value)
        except ValueError as error:
            raise UserError(f"Bad value {value!r} for {name} {origin}: it {error}.") from None

    def _parser(self, name: str) -> Parser:
        if name == "eval.agents":
            return Names("agent", tuple(self.agents))
        if name in self.fields:
            return self.parsers.get(name) or _parser_of(self.fields[name])
        return options.parse


NO_FIELDS = Schema({})


def labels_of(condition: Settings) -> dict[str, Any]:
    """A condition as columns of episodes.csv."""
    return {name.rpartition(".")[2]: value for name, value in condition.items()}


def training_settings(settings: Settings) -> Settings:
    """The settings that decide what is learned. The others may change without retraining."""
    groups = ("system", "seed", "data", "model", "train")
    return {name: value for name, value in settings.items() if name.split(".")[0] in groups}
