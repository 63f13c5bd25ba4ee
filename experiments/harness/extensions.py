"""Users' own functions, which a config names as `module:name` or `file.py:name`. Imports no JAX."""

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from experiments.harness import cli, files, options, own_code, provenance
from experiments.harness.errors import UserError

_LONGEST_MESSAGE = 400  # Of an error in the user's code. JAX's run on for pages.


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
            forms = [*filter(None, self.built_in), "module:name"]
            raise ValueError(f"must be {', '.join(forms)} or file.py:name")
        check_exists(place)
        return text


class Returns(NamedTuple):
    what: str
    holds: Callable[[Any], bool]


PLAN = Returns(
    "(state, info). See docs/sweeps.md",
    lambda r: isinstance(r, tuple) and hasattr(r[-1], "actions"),
)
COSTS = Returns("one cost for each sample", lambda result: getattr(result, "ndim", 0) == 1)
COST = Returns("one number", lambda result: getattr(result, "ndim", 0) == 0)


@dataclasses.dataclass(frozen=True)
class Function:
    """Calls what `reference` names. A failure in it is reported as the user's, with its line."""

    reference: str
    found: Callable[..., Any]
    returns: Returns
    options: tuple[tuple[str, Any], ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        with blame(self.reference.rpartition(":")[0], self.reference):
            result = self.found(*arguments, **dict(self.options))
        if not self.returns.holds(result):
            raise UserError(f"{self.reference} must return {self.returns.what}.")
        return result


def planner(group: Any, built_in: Mapping[str, Any]) -> Any:
    """The planner that a config's `planner` group names, with its options."""
    return resolve(group.name, built_in, PLAN, group.get("options", {}))


def resolve(
    reference: Any, built_in: Mapping[str, Any], returns: Returns, given: Any = None
) -> Any:
    """The function that a field names. From Python, the field may hold the function itself."""
    if callable(reference):
        return reference
    if reference in built_in:
        return built_in[reference]
    place, _, name = reference.rpartition(":")
    own_code.note_planning(place)
    found: Any = getattr(load(place), name, None)
    if not callable(found):
        raise UserError(f"{place} defines no function {name!r}.")
    return Function(
        reference, found, returns, (*options.fitted(found, given or {}, reference).items(),)
    )


@functools.cache
def load(place: str) -> ModuleType:
    path = check_exists(place)
    with blame(place, place):
        # An import of `envs.cart` runs our envs/__init__.py. The user's may register something.
        top = place.partition(".")[0]
        if top != place and _hidden_by_ours(top):
            load(top)
        if path is None:
            return importlib.import_module(place)
        sys.path.append(str(path.resolve().parent))  # For the files beside it.
        return _run(path)


def check_exists(place: str) -> Path | None:
    """The file to load, or None for a module: one that is installed, or in the working folder."""
    search_working_folder()
    if place.endswith(".py"):
        if (path := cli.path(place)) and path.is_file():
            return path
    elif hidden := _hidden_by_ours(place):
        return hidden
    elif all(part.isidentifier() for part in place.split(".")):
        with blame(place, place):  # Finding a module imports the packages above it.
            try:
                if importlib.util.find_spec(place):
                    return None
            except ModuleNotFoundError as error:
                if not f"{place}.".startswith(f"{error.name}."):
                    raise
    raise UserError(f"No file or module {place!r} in {Path.cwd()}, or among those installed.")


def search_working_folder() -> None:
    """Makes its modules importable, even from a folder such as `envs` that has a name of ours."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for name in provenance.PACKAGES:
        folder = Path.cwd() / name
        if folder.is_dir() and not provenance.is_ours(folder.resolve()):
            package = importlib.import_module(name)
            if str(folder) not in package.__path__:
                package.__path__.append(str(folder))


@contextlib.contextmanager
def blame(place: str, subject: str) -> Iterator[None]:
    """Runs the user's code at `place`. What it imports is noted, and a failure is theirs."""
    try:
        with own_code.watching(place):
            yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{subject}: {failure(error)}") from None


def failure(error: Exception) -> str:
    """The error's message, after the last line of the user's own that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if own_code.is_users(Path(frame.filename))]
    where = f"{own_code.shown(Path(own[-1].filename))}, line {own[-1].lineno}: " if own else ""
    return f"{where}{type(error).__name__}: {textwrap.shorten(str(error), _LONGEST_MESSAGE)}"


def _hidden_by_ours(place: str) -> Path | None:
    """The user's file for a module, such as `envs` or `planners.cem`, that we have too."""
    parts = place.split(".")
    if parts[0] not in provenance.PACKAGES or not all(map(str.isidentifier, parts)):
        return None
    stem = Path.cwd().joinpath(*parts)
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        ours = provenance.ROOT / path.relative_to(Path.cwd())
        if path.is_file() and ours.exists() and not provenance.is_ours(path.resolve()):
            return path
    return None


def _run(path: Path) -> ModuleType:
    """Under a name of its own, so that it hides no other module."""
    name = f"user_{files.hashed(bytes(path.resolve()))}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
