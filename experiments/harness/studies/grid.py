"""From a sweep config to a study with a cell for each point of its grid. Imports no JAX."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from experiments.harness import config, files, options, outputs, provenance, run_folder
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.harness.schema import Schema, Settings, training_settings
from experiments.harness.studies.command import STUDY
from experiments.harness.studies.spec import Cell, Line, Study, TableSpec

MAX_CELLS = 4096
FILES = ("episodes.csv", "summary.json", "report.html", *outputs.tables("summary"))
_AXIS = "grid."
_UNSWEPT = ("system", "eval.split", "eval.episodes", "eval.batch_size", "eval.instances")

SchemaOf = Callable[[str], Schema]


def load(
    name: str, overrides: Mapping[str, Any], schema_of: SchemaOf, workdir: Path | None = None
) -> Study:
    """A `workdir` that holds a trained run supplies the training settings that are not swept."""
    path, place = config.find(name)
    written = config.flatten(config.run_file(path).to_dict())
    if "base" not in written or not any(key.startswith(_AXIS) for key in written):
        raise UserError(
            f"{path} lacks 'base' or 'grid'. Try --config=sweeps/cem, or see docs/sweeps.md."
        )
    # A field that the command line fixes leaves the grid.
    settings = {k: v for k, v in written.items() if k.removeprefix(_AXIS) not in overrides}
    settings |= overrides
    title, base = str(settings.pop("title", "A sweep")), str(settings.pop("base"))
    file = config.beside(path, base)
    fixed = {key: value for key, value in settings.items() if not key.startswith(_AXIS)}

    def unchecked(system: str) -> Schema:
        """Values need to agree only in each cell, where the swept ones are set."""
        return dataclasses.replace(schema_of(system), check_together=lambda settings: None)

    request = config.load(file, fixed, unchecked, f"in {path} or on the command line", True)
    schema, folder = schema_of(request.settings["system"]), workdir or Path("runs") / place
    axes = _axes(settings, schema)

    borrowed = None
    if workdir and _is_run(workdir):
        trained = run_folder.open_trained(request, workdir)
        fixed |= training_settings(trained.settings)
        borrowed, folder = workdir, workdir / "sweeps" / place.name
    elif not workdir and _is_run(request.default_workdir):
        borrowed = request.default_workdir

    lines = []
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        own = config.load(file, fixed | point, schema_of, in_study=True).settings
        cell = " ".join([base, *(f"{key}={value}" for key, value in point.items())])
        lines += _lines(Cell(cell, own, schema, 1), list(axes))
    if len(lines) > MAX_CELLS:
        raise _too_large(len(lines))
    options.check_used(line.cell.settings for line in lines)
    for line in lines:  # A batch may be filled from all the cells.
        own = line.cell.settings
        schema.check_together(own | {"eval.episodes": len(lines) * own["eval.episodes"]})

    scope = {key: request.settings[key] for key in ("eval.split", "eval.seed", "eval.episodes")}
    recorded = {key: str(value) for key, value in settings.items()}
    eval_name = config.label(
        scope["eval.split"], {k: str(v) for k, v in overrides.items() if k != "eval.split"}, {}
    )
    table = TableSpec("sweep", lines, title, timed=True)
    own = {"title": title, "base": base} | recorded | scope
    return Study(own, [table], folder, eval_name, True, borrowed)


def trusting(study: Study, resume: bool, restart: bool) -> Study:
    """Refuses to pass off a borrowed run of older code as new, unless asked to keep it."""
    if not study.borrowed or resume:
        return study
    run = Run(study.borrowed, {}, study.tables[0].lines[0].cell.schema)
    changed = ["The source"]
    if run.source_hashes()[-1] == provenance.source_hash():
        changed = dataclasses.replace(run, settings=run.recorded_settings()).changed_inputs()
    if not changed:
        return study
    declined = study.default_workdir / ".trains-its-own"
    if restart:
        files.write(declined, "")
    if declined.exists():
        return dataclasses.replace(study, borrowed=None)
    raise UserError(
        f"{changed[0]} has changed since {study.borrowed} was trained. Pass --resume to use its"
        " checkpoints, or --restart to leave it as it is and train afresh."
    )


def _is_run(folder: Path) -> bool:
    run = Run(folder, {})
    return run.manifest_path.is_file() and run.recorded_settings() != STUDY


def _axes(settings: Settings, schema: Schema) -> dict[str, list[Any]]:
    axes = {}
    for key, values in settings.items():
        if (field := key.removeprefix(_AXIS)) != key:
            if field in _UNSWEPT:
                raise UserError(f"{field} cannot be swept. Set it beside the grid.")
            listed = isinstance(values, Collection) and not isinstance(values, str)
            values = values if listed else str(values).split(",")
            if not 0 < len(values) <= MAX_CELLS:
                raise UserError(f"{key} must list from 1 to {MAX_CELLS:,} values.")
            parsed = (schema.parse(field, value, "in the grid") for value in values)
            axes[field] = list(dict.fromkeys(parsed))
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise _too_large(count)
    return axes


def _lines(cell: Cell, swept: list[str]) -> list[Line]:
    """One for each agent and condition, labelled by its swept settings."""
    return [
        Line({field: each.settings[field] for field in swept}, each) for each in cell.unpacked()
    ]


def _too_large(count: int) -> UserError:
    return UserError(f"The grid has {count:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
