"""Users' own functions, which a config names as `module:name` or `file.py:name`. Imports no JAX."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from experiments.harness import cli
from experiments.harness.errors import UserError


@dataclasses.dataclass(frozen=True)
class Reference:
    """A field that holds the name of a built-in function, or refers to a user's own."""

    built_in: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        text = str(value).strip()
        if text.lower() in self.built_in:
            return text.lower()
        place, _, name = text.rpartition(":")
        if not place or not name.isidentifier():
            raise ValueError(f"must be {', '.join(self.built_in)}, module:name or file.py:name")
        source_file(place)
        return text


class Returns(NamedTuple):
    what: str
    holds: Callable[[Any], bool]


PLAN = Returns("(state, info)", lambda r: isinstance(r, tuple) and hasattr(r[-1], "actions"))
COSTS = Returns("one cost for each sample", lambda result: getattr(result, "ndim", 0) == 1)
COST = Returns("one number", lambda result: getattr(result, "ndim", 0) == 0)


@dataclasses.dataclass(frozen=True)
class Function:
    """Calls what `reference` names. A failure in it is reported as the user's, with its line."""

    reference: str
    found: Callable[..., Any]
    returns: Returns

    def __call__(self, *arguments: Any) -> Any:
        with blame(self.reference):
            result = self.found(*arguments)
        if not self.returns.holds(result):
            raise UserError(
                f"{self.reference} must return {self.returns.what}. See docs/sweeps.md."
            )
        return result


def resolve(reference: Any, built_in: Mapping[str, Any], returns: Returns) -> Any:
    """The function that a field names. From Python, the field may hold the function itself."""
    if callable(reference):
        return reference
    if reference in built_in:
        return built_in[reference]
    place, _, name = reference.rpartition(":")
    found: Any = getattr(load(place), name, None)
    if not callable(found):
        raise UserError(f"{source_file(place)} defines no function {name!r}.")
    return Function(reference, found, returns)


@functools.cache
def load(place: str) -> ModuleType:
    path = source_file(place)
    with blame(f"{place}:"):
        if not place.endswith(".py"):
            return importlib.import_module(place)
        sys.path.append(str(path.resolve().parent))  # For the files beside it.
        spec = importlib.util.spec_from_file_location(f"user_{fingerprint(place)}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


@functools.cache
def fingerprint(place: str) -> str:
    """Changes with the file, and with those beside it that it imports."""
    paths, digest = [source_file(place)], hashlib.sha256()
    for path in paths:
        digest.update(source := path.read_bytes())
        for line in re.findall(r"^\s*(?:from|import)\s.*", source.decode(errors="replace"), re.M):
            named = (path.with_name(f"{word}.py") for word in re.findall(r"\w+", line))
            paths += [other for other in named if other.is_file() and other not in paths]
    return digest.hexdigest()[:16]


def source_file(place: str) -> Path:
    """A module is looked for among those installed, then in the working folder."""
    if place.endswith(".py"):
        path = cli.path(place)
    else:
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            spec = importlib.util.find_spec(place)
        except (ImportError, ValueError):
            spec = None
        path = cli.path(spec.origin if spec else None)
    if path is None or not path.is_file():
        raise UserError(f"No file or module {place!r} in {Path.cwd()}, or among those installed.")
    return path


@contextlib.contextmanager
def blame(reference: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # The code is the user's own.
        path = source_file(reference.rpartition(":")[0]).resolve()
        raise UserError(f"{reference.rstrip(':')}{failure(error, path)}") from None


def failure(error: Exception, path: Path) -> str:
    """The last line of `path` that the error passed through, and its message."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {f.lineno}" for f in frames if Path(f.filename).resolve() == path.resolve()]
    return f"{''.join(lines[-1:])}: {type(error).__name__}: {' '.join(str(error).split())}"
