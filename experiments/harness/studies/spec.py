"""From a table config to checked tables, lines and cells. Imports no JAX."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from configs._fields import SHARED, Field
from experiments.harness import config, options
from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Schema, Settings, labels_of

Labels = dict[str, Any]

FIELDS = {
    "title": Field("Results"),
    "source": Field("published"),
    "seeds": Field(1, 1, 100),
    "quick": Field(False),
    "only": Field(""),
    **{name: SHARED[name] for name in ("eval.split", "eval.seed", "eval.episodes")},
}
_QUICK = {"seeds": 2, "eval.episodes": 4}
# The keys of a table and of a cell, with their types.
_TABLE_KEYS: dict[str, Any] = {"name": str, "cells": list | tuple, "published": list | tuple}
_TABLE_KEYS |= {"against": Mapping, "timed": bool}
_TABLE_KEYS |= dict.fromkeys(["title", "caption", "across", "panels", "diagnostic"], str)
_CELL_KEYS: dict[str, Any] = {"config": str, "overrides": Mapping, "label": str | Mapping}
_CELL_KEYS |= {"seeds": int, "share": int | float}


@dataclasses.dataclass(frozen=True)
class Cell:
    """One agent under one condition. Its episodes are dealt among its training seeds."""

    name: str  # The config and the cell's own overrides.
    settings: Settings
    schema: Schema
    seeds: int
    share: float = 1  # Of the study's episodes.

    @property
    def agent(self) -> str:
        return str(self.settings["eval.agents"])

    @property
    def key(self) -> Labels:
        """The columns that mark its rows in episodes.csv."""
        conditions = {name: self.settings[name] for name in self.schema.conditions}
        return {"cell": self.name, **labels_of(conditions), "agent": self.agent}

    def unpacked(self) -> list["Cell"]:
        """A cell for each of the agents and conditions that its settings list."""
        return [
            dataclasses.replace(self, settings=self.settings | condition | {"eval.agents": agent})
            for condition in self.schema.each_condition(self.settings)
            for agent in self.settings["eval.agents"].split(",")
        ]

    def deal(self) -> dict[int, range]:
        """The episodes that each training seed plays. Every cell meets the same scenes."""
        size, numbers = self.schema.episodes_per_scene, range(self.settings["eval.episodes"])
        scenes = math.ceil(len(numbers) / size)
        edges = [size * math.ceil(scenes * index / self.seeds) for index in range(self.seeds + 1)]
        dealt = (numbers[edges[index] : edges[index + 1]] for index in range(self.seeds))
        return {self.settings["seed"] + index: own for index, own in enumerate(dealt) if own}


@dataclasses.dataclass(frozen=True)
class Line:
    labels: Labels
    cell: Cell


@dataclasses.dataclass(frozen=True)
class TableSpec:
    """docs/tables.md explains each field."""

    name: str
    lines: list[Line]
    title: str = ""
    caption: str = ""
    across: str = ""
    panels: str = ""
    diagnostic: str = ""
    timed: bool = False
    against: Labels = dataclasses.field(default_factory=dict)
    published: tuple[Labels, ...] = ()


@dataclasses.dataclass(frozen=True)
class Study:
    settings: Settings  # Its own fields, and the overrides that its cells share.
    tables: list[TableSpec]
    default_workdir: Path
    eval_name: str
    pooled: bool = False  # Whether a batch may be larger than one cell's episodes.
    borrowed: Path | None = None  # A run outside the study, for the cells that train alike.


def load(name: str, overrides: Mapping[str, Any], schema_of: Callable[[str], Schema]) -> Study:
    """Overrides of fields that are not the study's own go to every cell that has that field."""
    path, place = config.find(name)
    written = config.flatten(config.run_file(path).to_dict())
    tables = written.pop("tables", None)
    if any(key.startswith("grid.") for key in written):
        raise UserError(f"{path} is a sweep. Run it with experiments/sweep.py (cwm-sweep).")
    if not isinstance(tables, list | tuple) or not tables:
        raise UserError(
            f"{path} lists no 'tables'. Try --config=tables/drone, or see docs/tables.md."
        )
    schema = Schema(FIELDS)
    base = {key: field.default for key, field in FIELDS.items()} | {
        key: schema.parse(key, value, f"in {path}") for key, value in written.items()
    }
    asked = {
        key: schema.parse(key, value, "on the command line")
        for key, value in overrides.items()
        if key in FIELDS or ("." not in key and key != "seed")
    }
    if (base | asked)["quick"]:
        base |= {key: min(base[key], value) for key, value in _QUICK.items()} | {"quick": True}
        place = place.with_name(f"{place.name}-quick")
    shared = {key: value for key, value in overrides.items() if key not in FIELDS}
    reader = _Reader(path, base | asked, shared, schema_of)
    specs = [reader.table(table) for table in tables]
    names = [spec.name for spec in specs]
    if len(set(names)) < len(names):
        raise UserError(f"Two tables in {path} have the same name. Rename one.")
    known = Schema(FIELDS | reader.fields)
    for key in itertools.filterfalse(known.has, shared):
        known.parse(key, None, "on the command line")
    options.check_used(line.cell.settings for spec in specs for line in spec.lines)
    if only := reader.settings["only"]:
        specs = [
            spec for spec in specs if spec.name in Names("table", tuple(names))(only).split(",")
        ]
    settings, split = reader.settings | shared, reader.settings["eval.split"]
    stem = f"{split}-quick" if settings["quick"] else split
    eval_name = config.label(stem, settings, base | {"eval.split": split})
    return Study(settings, specs, Path("runs") / place, eval_name)


@dataclasses.dataclass
class _Reader:
    path: Path
    settings: Settings
    shared: Settings
    schema_of: Callable[[str], Schema]
    fields: dict[str, Field] = dataclasses.field(default_factory=dict)  # Of every cell so far.

    def table(self, written: Any) -> TableSpec:
        written = self._checked("table", written, _TABLE_KEYS, ("name", "cells"))
        where = f"table {written['name']!r} of {self.path}"
        if not re.fullmatch(r"[a-z0-9_-]{1,64}", written["name"]):
            raise UserError(f"The name of {where} must be lower-case letters, digits, - and _.")
        groups = [self._cells(cell, where) for cell in written.pop("cells")]
        if "diagnostic" in written:
            groups = [_first_learned(group, where) for group in groups]
        parts = [part for group in groups for part in group]
        named = [written.get("across"), written.get("panels"), *written.get("against", ())]
        spec = TableSpec(lines=_lines(parts, named), **written)
        _check_labels(spec, where)
        return spec

    def _cells(self, written: Any, where: str) -> list[tuple[Labels, Cell]]:
        written = self._checked("cell", written, _CELL_KEYS, ("config",))
        name, own = written["config"], dict(written.get("overrides", {}))
        file = config.beside(self.path, name)
        schema = self.schema_of(
            config.load(file, {}, self.schema_of, in_study=True).settings["system"]
        )
        self.fields |= schema.fields
        if taken := sorted(own.keys() & FIELDS.keys()):
            raise UserError(
                f"A cell in {where} sets {taken[0]}, which all cells share. Move it up."
            )
        share = written.get("share", 1)
        if not 0 < share <= 1 or written.get("seeds", 1) < 1:
            raise UserError(f"A cell in {where} needs a share in 0..1, and at least one seed.")
        scale = {key: value for key, value in self.settings.items() if key.startswith("eval.")}
        scale["eval.episodes"] = math.ceil(share * scale["eval.episodes"])
        shared = {key: value for key, value in self.shared.items() if schema.has(key)}
        plain, settings = (
            config.load(file, shared | extra | scale, self.schema_of, f"for {where}", True).settings
            for extra in ({}, own)
        )
        listed = ("eval.agents", *schema.conditions)
        changed = [
            key for key in sorted(own) if key not in listed and settings[key] != plain.get(key)
        ]
        words = [f"{key}={own[key]}" for key in changed]
        words += [f"{key}={written[key]}" for key in ("seeds", "share") if key in written]
        if self.settings["quick"]:
            settings |= {key: min(settings[key], most) for key, most in schema.toy.items()}

        seeds = min(self.settings["seeds"], written.get("seeds", math.inf))
        label = written.get("label", {})
        labels = {"label": label} if isinstance(label, str) else dict(label)
        if not all(isinstance(value, str | int | float) for value in labels.values()):
            raise UserError(f"The label {label} in {where} may hold only texts and numbers.")
        cell = Cell(" ".join([name, *words]), settings, schema, seeds, share)
        return [(labels, each) for each in cell.unpacked()]

    def _checked(
        self, kind: str, written: Any, types: Mapping[str, Any], required: tuple[str, ...]
    ) -> dict[str, Any]:
        where, see = f"{kind} of {self.path}", "See docs/tables.md."
        if not isinstance(written, Mapping) or not all(written.get(key) for key in required):
            raise UserError(f"Each {where} must be a dict with {' and '.join(required)}. {see}")
        for key, value in written.items():
            if key not in types:
                raise UserError(f"Unknown key {key!r} in a {where}. Known: {', '.join(types)}.")
            if not isinstance(value, types[key]):
                raise UserError(f"Bad value {value!r} for {key!r} in a {where}. {see}")
        return dict(written)


def _first_learned(group: list[tuple[Labels, Cell]], where: str) -> list[tuple[Labels, Cell]]:
    """A diagnostic is of a run's models, which any one of its learned agents brings."""
    learned = [(labels, cell) for labels, cell in group if cell.schema.agents[cell.agent]]
    if not learned:
        raise UserError(f"A cell in {where} has no learned agent to diagnose. Set eval.agents.")
    return learned[:1]


def _lines(parts: list[tuple[Labels, Cell]], named: list[Any]) -> list[Line]:
    """Labels each cell as written, then by whatever else is named or tells the cells apart."""
    keys = [cell.key for _, cell in parts]
    columns = dict.fromkeys(column for labels, _ in parts for column in labels)
    full = [key | labels for key, (labels, _) in zip(keys, parts, strict=True)]

    def distinct(*chosen: str) -> int:
        return len({tuple(str(labels.get(column)) for column in chosen) for labels in full})

    for column in dict.fromkeys(name for key in keys for name in key):
        if column in named or (column not in ("cell", "agent") and distinct(column) > 1):
            columns[column] = None
    for column in ("agent", "cell"):
        if not columns or distinct(*columns, column) > distinct(*columns):
            columns[column] = None
    return [
        Line({column: labels.get(column) for column in columns}, cell)
        for labels, (_, cell) in zip(full, parts, strict=True)
    ]


def _check_labels(spec: TableSpec, where: str) -> None:
    labels = [line.labels for line in spec.lines]
    if len({str(each) for each in labels}) < len(labels):
        raise UserError(f"Two cells in {where} are the same. Drop one, or label them apart.")
    known = list(labels[0])
    if spec.diagnostic:
        for line in spec.lines:
            if spec.diagnostic not in (offered := line.cell.schema.diagnostics):
                raise UserError(
                    f"Unknown diagnostic {spec.diagnostic!r} in {where}."
                    f" Its system has: {', '.join(offered) or 'none'}."
                )
        known += offered[spec.diagnostic]
        if not spec.across:
            raise UserError(f"The diagnostic {where} needs 'across', one of: {', '.join(known)}.")
    for column in filter(None, (spec.across, spec.panels, *spec.against)):
        if column not in known:
            raise UserError(f"{column!r} is no label in {where}. Choose from: {', '.join(known)}.")
    if spec.against and not any(spec.against.items() <= each.items() for each in labels):
        raise UserError(f"No line of {where} has the labels {spec.against} to test against.")
    if not all(isinstance(entry, Mapping) for entry in spec.published):
        raise UserError(f"'published' in {where} must list dicts. See docs/tables.md.")
