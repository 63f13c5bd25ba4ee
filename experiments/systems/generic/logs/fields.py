"""The fields of a config for logs."""

from typing import Any

from experiments.harness.errors import UserError
from experiments.harness.schema import SHARED_FIELDS, Names, Number, Schema, Settings
from experiments.inputs import log_cells, log_files
from experiments.systems.generic.fields import MODEL_FIELDS, check_model

_LISTS = ("state", "action", "angles", "frame", "points", "vectors", "headings")


def names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(name for each in listed if (name := str(each).strip()))


def _list(value: Any) -> str:
    return ",".join(names(value))


def _text(value: Any) -> str:
    return str(value).strip()


def _checks(value: Any) -> str:
    return Names("check", log_cells.CHECKS)(_list(value)) if names(value) else ""


def _check_together(settings: Settings) -> None:
    check_model(settings)
    listed = {name: names(settings[f"data.{name}"]) for name in _LISTS}
    columns = listed["state"] + listed["action"]
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise UserError(f"data.state and data.action name {twice[0]!r} twice. Drop one.")
    if clash := [name for name in listed["state"] if f"{name}_std" in listed["state"]]:
        raise UserError(f"{clash[0]}_std would stand twice in predictions.csv. Rename that column.")
    if not listed["frame"] and any(listed[name] for name in ("points", "vectors", "headings")):
        raise UserError("data.points, data.vectors and data.headings need a data.frame.")
    if settings["model.members"] < settings["data.folds"]:
        raise UserError("model.members cannot be less than data.folds: each fold needs a member.")


def _inputs(settings: Settings) -> dict[str, str]:
    try:
        return {settings["data.path"]: log_files.fingerprint(settings["data.path"])}
    except log_cells.LogError as error:
        raise UserError(str(error)) from None


SCHEMA = Schema(
    SHARED_FIELDS
    | MODEL_FIELDS
    | {f"data.{name}": _list for name in _LISTS}
    | {
        "data.path": _text,
        "data.episode": _text,
        "data.step": _text,
        "data.folds": Number(int, 2, 256),
        "data.skip_checks": _checks,
        "eval.path": _text,
        "eval.skip_checks": _checks,
        "eval.horizon": Number(int, 1, 1000),
        "eval.agents": Names("agent", ("planner",)),
    },
    _check_together,
    agents={"planner": ("summary", "dynamics", "calibration")},
    defaults={"data.skip_checks": "", "eval.skip_checks": ""},
    inputs=_inputs,
)
