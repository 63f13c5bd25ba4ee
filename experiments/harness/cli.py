"""What every script shares: flags, help, and errors without tracebacks. Imports no JAX."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from absl import flags, logging

from experiments.harness.errors import UserError

_OVERRIDE = "--config."
_OUT_OF_MEMORY = (
    "Out of memory. Lower eval.batch_size, train.batch_size, planner.samples or the model's size."
)


def config_flags() -> flags.FlagValues:
    """A fresh set of flags for a script that takes a config; the script adds its own."""
    values = flags.FlagValues()
    flags.DEFINE_string("config", None, "A config file, or a bundled config's name.", values)
    flags.DEFINE_string(
        "workdir", None, "The run folder. By default, the config's name under runs/.", values
    )
    return values


def path(text: str | None) -> Path | None:
    """A path flag's value. The shell leaves a ~ after = as it is."""
    return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111 (Path's own raises)


def run(
    usage: str | None, values: flags.FlagValues, command: Callable[[dict[str, str]], None]
) -> NoReturn:
    """Parses the command line into `values`, and calls `command` with the config overrides."""
    if {"-h", "--help"} & set(sys.argv):
        print(_help(usage, values))
        sys.exit(0)
    logging.set_verbosity(logging.ERROR)
    try:
        command(_parse(values))
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", UserError.exit_status))
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        print(f"error: {_OUT_OF_MEMORY}", file=sys.stderr)
        sys.exit(UserError.exit_status)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command, without any --restart, resumes.", file=sys.stderr)
        sys.exit(130)
    sys.exit(0)


def _parse(values: flags.FlagValues) -> dict[str, str]:
    overrides, rest, words = {}, [], iter(sys.argv)
    for word in words:
        if word.startswith(_OVERRIDE) and "config" in values:
            name, equals, value = word.removeprefix(_OVERRIDE).partition("=")
            overrides[name] = value if equals else next(words, "")
        else:
            rest.append(word)
    try:
        _, *stray = values(rest)
    except flags.Error as error:
        hint = "Config fields take --config.a.b=X; see" if "config" in values else "See"
        raise UserError(f"{str(error).rstrip('.? ')}. {hint} --help.") from None
    if stray:
        raise UserError(
            f"Unexpected argument {stray[0]!r}. Quote values that hold spaces; see --help."
        )
    if "config" in values and not values.config:
        raise UserError("--config is required, as in --config=configs/drone.py. See --help.")
    return overrides


def _help(usage: str | None, values: flags.FlagValues) -> str:
    entries = {f"--{name}": values[name].help for name in values}
    if "config" in values:
        entries[f"{_OVERRIDE}a.b=X"] = "Overrides a field; docs/configuration.md lists them."
    lines = (
        flags.text_wrap(text, 100, indent=" " * 20, firstline_indent=f"  {flag:<18}")
        for flag, text in entries.items()
    )
    return "\n".join([(usage or "").strip(), "", *lines])
