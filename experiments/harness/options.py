"""Keyword arguments that a config passes to the user's own code. Imports no JAX."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from experiments.harness.errors import UserError

_WORDS = {"true": True, "false": False, "none": None}


def owner(name: str) -> str:
    """`model.name` for the field `model.options.hidden`. Empty for a field that is no option."""
    found = re.fullmatch(r"([\w.]+)\.options\.\w+", name)
    return f"{found[1]}.name" if found else ""


def parse(value: Any) -> Any:
    parsed = _literal(value) if isinstance(value, str) else value
    if not isinstance(parsed, int | float | str | None):
        raise ValueError("must be a number, a text, True, False or None")
    return parsed


def check_used(configs: Iterable[Mapping[str, Any]]) -> None:
    """Refuses an option unless one of these settings names a function of the user's to take it."""
    given = [(name, ":" in each[owner(name)]) for each in configs for name in each if owner(name)]
    if unused := sorted({name for name, _ in given} - {name for name, used in given if used}):
        raise UserError(f"{unused[0]} is for a function of yours, and {owner(unused[0])} is none.")


def in_use(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings without the options that a built-in model or planner would ignore."""
    return {k: v for k, v in settings.items() if not owner(k) or ":" in settings[owner(k)]}


def fitted(function: Callable[..., Any], given: Mapping[str, Any], subject: str) -> dict[str, Any]:
    """The options are the function's parameters that have defaults, and keep their types."""
    parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    values = {}
    for name, value in given.items():
        if name not in defaults:
            raise UserError(
                f"{subject} has no option {name!r}. Its options are its parameters that have a"
                f" default: {', '.join(defaults) or 'none'}."
            )
        kind = type(defaults[name])
        if kind in (int, float) and type(value) in (int, float) and kind(value) == value:
            value = kind(value)
        if kind in (bool, int, float, str) and type(value) not in (kind, type(None)):
            raise UserError(f"The option {name} of {subject} must be {kind.__name__}: {value!r}.")
        values[name] = value
    return values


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
