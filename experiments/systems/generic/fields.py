"""The fields of a config for an outside environment."""

import ast
import dataclasses
import re
from pathlib import Path
from typing import Any

from experiments.harness import extensions, files, provenance, search_fields
from experiments.harness.errors import UserError
from experiments.harness.schema import (
    SHARED_FIELDS,
    Choice,
    Field,
    Names,
    Number,
    Schema,
    Settings,
    switch,
)

AGENTS = {"planner": ("dynamics",), "random": ()}
_WORDS = {"true": True, "false": False, "none": None}
MAX_WEIGHTS, MAX_ACTIVATIONS = 2**26, 2**28
_PLANNER_FIELDS: dict[str, Field] = search_fields.FIELDS | {
    "planner.discount": Number(float, 0, 1),
    "planner.correction_weight": Number(float, 0),
    "planner.doubt_weight": Number(float, 0),
    "planner.caution": Number(float, 0),
}
MODEL_FIELDS: dict[str, Field] = _PLANNER_FIELDS | {
    "model.members": Number(int, 1, 256),
    "model.width": Number(int, 1, 4096),
    "model.depth": Number(int, 1, 16),
    "train.outlier_deviations": Number(float, 0.01),
    "train.weight_decay": Number(float, 0),
}


@dataclasses.dataclass(frozen=True)
class _EnvironmentId(extensions.Reference):
    """An id, after the module or file that registers it, if any."""

    def __call__(self, value: Any) -> str:
        place, _, name = str(value).strip().rpartition(":")
        if not name:
            raise ValueError("must name an environment, as Pendulum-v1 or module:Name-v0 do")
        if place:
            extensions.check_exists(place)
        return str(value).strip()


def keywords(text: str) -> dict[str, Any]:
    """Reads "mass=2.0, size=(1, 2), model=cart.xml". A bare word is a text."""
    parts = re.split(r"(?:^|[,;\s]+)([A-Za-z_]\w*)\s*=", text.strip())
    if parts[0]:
        raise ValueError('must list arguments by name, as in "mass=2.0, damped=True"')
    return {name: _literal(value) for name, value in zip(parts[1::2], parts[2::2], strict=True)}


def _literal(text: str) -> Any:
    text = text.strip().rstrip(",; ")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        if text.lower().lstrip("+-") in ("inf", "nan"):
            raise ValueError(f"must give finite numbers, not {text}") from None
        if not text or re.search(r"""[][(){}"']""", text):
            raise ValueError(f"must give plain values or Python literals, not {text!r}") from None
        return text


def _options(value: Any) -> str:
    keywords(str(value))
    return str(value).strip()


def check_model(settings: Settings) -> None:
    """Refuses an ensemble, or a batch of its plans, that would not fit in memory."""
    search_fields.check(settings, settings["model.members"])
    width = settings["model.width"]
    units = settings["model.members"] * settings["model.depth"] * width
    for count, limit, what, other in (
        (units * width, MAX_WEIGHTS, "weights", ""),
        (
            units * settings["train.batch_size"],
            MAX_ACTIVATIONS,
            "activations",
            "train.batch_size, ",
        ),
    ):
        if count > limit:
            raise UserError(
                f"This ensemble has {count:,} {what}, and the limit is {limit:,}."
                f" Lower {other}model.width, model.depth or model.members."
            )


def _check_together(settings: Settings) -> None:
    check_model(settings)
    collecting = {name: settings[f"data.{name}"] for name in _PLANNER_FIELDS}
    try:
        search_fields.check(
            settings | collecting | {"eval.batch_size": 1}, settings["model.members"]
        )
    except UserError as error:
        raise UserError(str(error).replace("planner.", "data.planner.")) from None
    for name in ("data.steps", "train.steps"):
        if settings[name] < settings["data.rounds"]:
            raise UserError(f"{name} cannot be less than data.rounds ({settings['data.rounds']}).")


def _simulator(settings: Settings) -> dict[str, str]:
    """Its library's version, and a hash of each file that its options name."""
    library, options = settings["data.library"], keywords(settings["data.env_options"]).values()
    named = {text: files.digest(Path(text)) for text in options if isinstance(text, str)}
    return {library: provenance.version(library)} | {k: v for k, v in named.items() if v}


def _canonical(settings: Settings) -> Settings:
    """Brax's reacher has a limit of 50 steps, whether or not a config spells it out."""
    reacher = {"data.library": "brax", "data.env_id": "reacher", "data.time_limit": 50}
    return settings | {"data.time_limit": 0} if reacher.items() <= settings.items() else settings


SCHEMA = Schema(
    SHARED_FIELDS
    | MODEL_FIELDS
    | {f"data.{name}": field for name, field in _PLANNER_FIELDS.items()}
    | {
        "data.library": Choice(("gymnasium", "brax")),
        "data.env_id": _EnvironmentId(()),
        "data.env_options": _options,
        "data.time_limit": Number(int, 0, 100_000),
        "data.steps": Number(int, 2, 10**7),
        "data.rounds": Number(int, 1, 10_000),
        "train.guide_horizon": Number(int, 0, 1000),
        "eval.use_success": switch,
        "eval.instances": Number(int, 1, 1024),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    _check_together,
    agents=AGENTS,
    toy={"data.steps": 60, "data.rounds": 2, "train.steps": 40},
    defaults={"data.env_options": "", "eval.instances": 1, "eval.use_success": True},
    inputs=_simulator,
    online=True,
    world=("data.library", "data.env_id", "data.env_options", "data.time_limit"),
    canonical=_canonical,
)
