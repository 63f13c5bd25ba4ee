"""What a config for logs must satisfy, beyond its fields' own ranges."""

from typing import Any

from configs import logs
from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Schema, Settings
from experiments.inputs import log_cells, log_files
from experiments.systems.generic.fields import check_model


def names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(name for each in listed if (name := str(each).strip()))


def _list(value: Any) -> str:
    return ",".join(names(value))


def _checks(value: Any) -> str:
    return Names("check", log_cells.CHECKS)(_list(value)) if names(value) else ""


def _check_together(settings: Settings) -> None:
    check_model(settings)
    listed = {name: names(settings[f"data.{name}"]) for name in logs.COLUMN_LISTS}
    columns = listed["state"] + listed["action"]
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise UserError(f"data.state and data.action name {twice[0]!r} twice. Drop one.")
    if clash := [name for name in listed["state"] if f"{name}_std" in listed["state"]]:
        raise UserError(f"{clash[0]}_std would stand twice in predictions.csv. Rename that column.")
    if not listed["frame"] and any(listed[name] for name in ("points", "vectors", "headings")):
        raise UserError("data.points, data.vectors and data.headings need a data.frame.")
    if (members := settings["model.members"]) < (folds := settings["data.folds"]):
        raise UserError(f"Each of {folds} folds needs one of {members} members. Lower data.folds.")


def _inputs(settings: Settings) -> dict[str, str]:
    try:
        return {settings["data.path"]: log_files.fingerprint(settings["data.path"])}
    except log_cells.LogError as error:
        raise UserError(str(error)) from None


SCHEMA = Schema(
    logs.FIELDS,
    _check_together,
    {f"data.{name}": _list for name in logs.COLUMN_LISTS}
    | dict.fromkeys(("data.skip_checks", "eval.skip_checks"), _checks),
    agents={"planner": ("summary", "dynamics", "calibration")},
    diagnostics={"open_loop": ("measure", "steps ahead")},
    inputs=_inputs,
    carries_on=("generic",),
)
