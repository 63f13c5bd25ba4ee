"""Users' own functions, which a config names as `module:name` or `file.py:name`. Imports no JAX."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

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


@dataclasses.dataclass(frozen=True)
class Function:
    """Calls what `reference` names. A failure in it is reported as the user's, with its line."""

    reference: str
    found: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        with blame(self.reference):
            return self.found(*arguments)


def resolve(reference: Any, built_in: Mapping[str, Any]) -> Any:
    """The function that a field names. From Python, the field may hold the function itself."""
    if callable(reference):
        return reference
    if reference in built_in:
        return built_in[reference]
    place, _, name = reference.rpartition(":")
    found: Any = getattr(load(place), name, None)
    if not callable(found):
        raise UserError(f"{source_file(place)} defines no function {name!r}.")
    return Function(reference, found)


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
    """Changes with the file, so that results of its earlier versions are not reused."""
    return hashlib.sha256(source_file(place).read_bytes()).hexdigest()[:16]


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
        path = cli.path(spec and spec.origin)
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
