"""What a config for an outside environment or for logs must satisfy, beyond its fields' ranges."""

import dataclasses
from pathlib import Path
from typing import Any

from configs import gym, logs
from experiments.harness import cli, extensions, files, provenance, search_limits
from experiments.harness.errors import UserError
from experiments.harness.options import keywords
from experiments.harness.schema import Names, Schema, Settings
from experiments.inputs import log_cells, log_files

MAX_WEIGHTS, MAX_ACTIVATIONS = 2**26, 2**28


@dataclasses.dataclass(frozen=True)
class _EnvironmentId(extensions.Reference):
    """An MJCF file, or an id after the module or file that registers it, if any."""

    def __call__(self, value: Any) -> str:
        place, _, name = (text := str(value).strip()).rpartition(":")
        if not name:
            raise ValueError("must name an environment, as Pendulum-v1 or module:Name-v0 do")
        if (path := mjcf_path(text)) and not path.is_file():
            raise ValueError(f"must be a file, and {Path.cwd()} has none of that name")
        if place and not path:
            extensions.check_exists(place)
        return text


def mjcf_path(env_id: str) -> Path | None:
    return cli.path(env_id) if env_id.lower().endswith((".xml", ".mjcf")) else None


def _options(value: Any) -> str:
    keywords(str(value))
    return str(value).strip()


def _check_model(settings: Settings) -> None:
    """Refuses an ensemble, or a batch of its plans, that would not fit in memory."""
    search_limits.check(settings, settings["model.members"])
    units = settings["model.members"] * settings["model.depth"] * settings["model.width"]
    for factor, limit, what in (
        ("model.width", MAX_WEIGHTS, "weights"),
        ("train.batch_size", MAX_ACTIVATIONS, "activations"),
    ):
        if (count := units * settings[factor]) > limit:
            raise UserError(
                f"This ensemble has {count:,} {what}, and the limit is {limit:,}."
                f" Lower {factor}, model.depth or model.members."
            )


def _check_together(settings: Settings) -> None:
    _check_model(settings)
    collecting = {name: settings[f"data.{name}"] for name in gym.PLANNER}
    try:
        search_limits.check(
            settings | collecting | {"eval.batch_size": 1}, settings["model.members"]
        )
    except UserError as error:
        raise UserError(str(error).replace("planner.", "data.planner.")) from None
    for name in ("data.steps", "train.steps"):
        if settings[name] < settings["data.rounds"]:
            raise UserError(f"{name} cannot be less than data.rounds ({settings['data.rounds']}).")
    is_mjcf = bool(mjcf_path(settings["data.env_id"]))
    if is_mjcf and settings["data.library"] == "brax":
        raise UserError("An MJCF file runs on MuJoCo, not Brax. Use --config=gym.")
    if is_mjcf and not settings["data.reward"]:
        raise UserError("An MJCF file needs a reward function: data.reward=file.py:name.")
    if settings["data.reward"] and not is_mjcf:
        raise UserError(
            "data.reward is for an MJCF file. Other environments have their own reward."
        )


def _simulator(settings: Settings) -> dict[str, str]:
    """Its library's version, and hashes of its MJCF model and the files that its options name."""
    library, options = settings["data.library"], keywords(settings["data.env_options"]).values()
    named = {text: files.digest(Path(text)) for text in options if isinstance(text, str)}
    if path := mjcf_path(settings["data.env_id"]):
        from envs.outside import from_mjcf  # Loads JAX, which other configs are checked without.

        named[str(path)] = files.hashed(from_mjcf.compiled(str(path)))
    return {library: provenance.version(library)} | {k: v for k, v in named.items() if v}


def _canonical(settings: Settings) -> Settings:
    """Brax's reacher has a limit of 50 steps, whether or not a config spells it out."""
    reacher = {"data.library": "brax", "data.env_id": "reacher", "data.time_limit": 50}
    return settings | {"data.time_limit": 0} if reacher.items() <= settings.items() else settings


SCHEMA = Schema(
    gym.FIELDS,
    _check_together,
    {"data.env_id": _EnvironmentId(()), "data.env_options": _options},
    agents={"planner": ("dynamics",), "random": (), "oracle": ("dynamics",)},
    toy={"data.steps": 60, "data.rounds": 2, "train.steps": 40},
    inputs=_simulator,
    online=True,
    carries_on=("generic.logs",),
    world=("data.library", "data.env_id", "data.env_options", "data.reward", "data.time_limit"),
    canonical=_canonical,
)


def names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(name for each in listed if (name := str(each).strip()))


def _list(value: Any) -> str:
    return ",".join(names(value))


def _checks(value: Any) -> str:
    return Names("check", log_cells.CHECKS)(_list(value)) if names(value) else ""


def _check_logs(settings: Settings) -> None:
    _check_model(settings)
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


def _log_files(settings: Settings) -> dict[str, str]:
    try:
        return {settings["data.path"]: log_files.fingerprint(settings["data.path"])}
    except log_cells.LogError as error:
        raise UserError(str(error)) from None


LOGS = Schema(
    logs.FIELDS,
    _check_logs,
    {f"data.{name}": _list for name in logs.COLUMN_LISTS}
    | dict.fromkeys(("data.skip_checks", "eval.skip_checks"), _checks),
    agents={"planner": ("summary", "dynamics", "calibration")},
    diagnostics={"open_loop": ("measure", "steps ahead")},
    inputs=_log_files,
    carries_on=("generic",),
)
