"""From a config file and its overrides to checked settings and a default workdir."""

import dataclasses
import hashlib
import importlib.resources
import json
import re
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from experiments.harness import cli, extensions, files, options, provenance
from experiments.harness.errors import UserError
from experiments.harness.schema import NO_FIELDS, Schema, Settings, training_settings

_MAX_LABEL_CHARACTERS = 80


@dataclasses.dataclass(frozen=True)
class Request:
    """What a command was asked to run."""

    settings: Settings
    overridden: frozenset[str]
    default_workdir: Path
    schema: Schema = NO_FIELDS


def load(
    name: str,
    overrides: Mapping[str, Any],
    schema_of: Callable[[str], Schema],
    origin: str = "on the command line",
    in_study: bool = False,
) -> Request:
    """Reads the config at a path, or the bundled one of that name, and applies the overrides."""
    path, place = find(name)
    config = run_file(path)
    if "tables" in config:
        raise UserError(
            f"{path} lists tables. Run it with experiments/reproduce.py (cwm-reproduce)."
        )
    if "grid" in config:
        raise UserError(f"{path} is a sweep. Run it with experiments/sweep.py (cwm-sweep).")
    if "system" not in config:
        raise UserError(f"{path} sets no 'system'. Start from a bundled config's get_config().")
    schema = schema_of(config.system)

    def checked() -> Settings:
        try:
            values = flatten(config.to_dict())
        except (ArithmeticError, TypeError, ValueError) as error:
            raise UserError(f"A field of {path} that refers to another fails: {error}.") from None
        values = schema.defaults | values
        return {field: schema.parse(field, value, f"in {path}") for field, value in values.items()}

    as_written = checked()
    if missing := sorted(schema.fields.keys() - as_written.keys()):
        raise UserError(
            f"{path} lacks {', '.join(missing)}. Start from a bundled config's get_config()."
        )
    given = {field: schema.parse(field, text, origin) for field, text in overrides.items()}
    # Overriding the ConfigDict itself lets fields that refer to others follow them.
    with config.ignore_type(), config.unlocked():
        config.update_from_flattened_dict({k: v for k, v in given.items() if not options.owner(k)})
    settings = schema.canonical(checked() | given)
    if settings["system"] != as_written["system"]:
        raise UserError("'system' cannot be overridden. Choose another --config.")
    workdir = Path("runs") / place.with_name(
        label(place.name, training_settings(settings), as_written)
    )
    if settings["train.init_from"] and training_settings(settings).keys() - given.keys():
        # What a config of the user's changes is as deliberate as an override.
        own = () if provenance.is_ours(path.resolve()) else as_written.items()
        chosen = [k for k, v in own if k not in schema.fields or v != schema.fields[k].default]
        settings = _carried_on(settings, schema, {*given, *chosen})
    schema.check_together(settings)
    if not in_study:  # There, another cell may use them.
        options.check_used([settings])
        stock = [name for name in given if name in schema.fields and schema.fields[name].stock]
        if stock and settings["model.name"] != "default":
            raise UserError(f"{stock[0]} is the stock model's. Set yours under model.options.")
    return Request(settings, frozenset(overrides), workdir, schema)


def _carried_on(settings: Settings, schema: Schema, chosen: set[str]) -> Settings:
    """The training settings that were not chosen are those of the run at `train.init_from`."""
    folder, system = settings["train.init_from"], settings["system"]
    manifest = files.read_json((path := cli.path(folder) or Path()) / "config.json")
    if not isinstance(manifest, dict) or "seed" not in manifest.get("config", ()):
        return settings  # Training refuses this, and a finished run can do without it.
    earlier = training_settings(flatten(manifest["config"]))
    earlier |= model_at_hand(earlier, path)
    if earlier["system"] != system:
        if earlier["system"] not in schema.carries_on:
            raise UserError(
                f"{folder} is a run of the system {earlier['system']!r}, which {system!r} cannot"
                " carry on. Use its --config."
            )
        earlier = {name: value for name, value in earlier.items() if name.startswith("model.")}
    taken = earlier.keys() - chosen - {"train.init_from"}
    return schema.canonical(
        settings | {name: schema.parse(name, earlier[name], f"in {folder}") for name in taken}
    )


def model_at_hand(settings: Settings, run: Path, as_trained: bool = False) -> Settings:
    """Names the run's copy of a user's model, if the file is gone or, `as_trained`, was edited."""
    place, _, name = settings.get("model.name", "").rpartition(":")
    now, copied = files.digest(cli.path(place) or Path()), files.digest(run / "own_model.py")
    if copied and (not now or (as_trained and now != copied)):
        return {"model.name": f"{run / 'own_model.py'}:{name}"}
    return {}


def label(stem: str, settings: Settings, base: Settings) -> str:
    """A folder name: the stem, then each setting that differs from `base`."""
    changed = {name: value for name, value in sorted(settings.items()) if value != base.get(name)}
    text = "".join(f"-{name}={value}" for name, value in changed.items())
    safe = re.sub(r"[^\w.,=+-]", "_", text, flags=re.ASCII)[:_MAX_LABEL_CHARACTERS]
    return stem + (safe if safe == text else f"{safe}-{digest(changed)[:8]}")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for name, value in nested.items():
        is_group = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if is_group else {f"{prefix}{name}": value}
    return flat


def nest(settings: Settings) -> ConfigDict:
    """The settings with attribute access, such as `config.train.steps`."""
    config = ConfigDict()
    for name, value in settings.items():
        *groups, field = name.split(".")
        group = config
        for part in groups:
            if part not in group:
                group[part] = ConfigDict()
            group = group[part]
        group[field] = value
    return config.lock()


def find(name: str) -> tuple[Path, Path]:
    """The config's file, and the place under `runs/` that mirrors it."""
    folder = Path(str(importlib.resources.files("configs")))
    bundled = {
        path.relative_to(folder).with_suffix("").as_posix(): path
        for path in sorted(folder.rglob("[!_]*.py"))
    }
    path = cli.path(name) or Path()
    if not path.is_file():
        if name not in bundled:
            raise UserError(
                f"No config file {name!r}. Give a path, or one of: {', '.join(bundled)}."
            )
        path = bundled[name]
    full = path.resolve()
    roots = (folder.resolve(), Path("configs").resolve(), Path.cwd(), full.parent)
    root = next(root for root in roots if full.is_relative_to(root))
    return path, full.relative_to(root).with_suffix("")


def beside(path: Path, name: str) -> str:
    """The config that the file at `path` means by `name`."""
    return str(path.parent / name) if (path.parent / name).is_file() else name


def run_file(path: Path) -> ConfigDict:
    extensions.search_working_folder()
    with extensions.blame("", f"The config {path} fails"):
        config = runpy.run_path(str(path)).get("get_config", lambda: None)()
    if not isinstance(config, ConfigDict):
        raise UserError(f"{path} must define get_config(), returning an ml_collections.ConfigDict.")
    return config
