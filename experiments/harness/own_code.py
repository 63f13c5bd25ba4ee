"""What the user's code has loaded, so that results are reused only while it is unchanged.

A `Stamp` is taken after the work, when even the imports inside functions have happened. Whether
it still holds can be told later without running any of that code. Imports no JAX.
"""

import contextlib
import functools
import glob
import importlib.metadata
import re
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from experiments.harness import files, provenance

_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()
_NAMED_FILE = re.compile(r"""["']([^"'\n]{1,200}\.(?:xml|mjcf|urdf|sdf|ya?ml|toml|ini|json))["']""")
_WRITING = re.compile(r"""["'][wa]b?["']|\bwrite|\bdump|\bsave""")  # A line that makes the file.

_importers: dict[str, str] = {}  # For each module, the user's file or package that brought it in.
_planning: set[str] = set()


class Stamp(TypedDict):
    files: dict[str, str]  # A hash, by path.
    packages: dict[str, str]  # A version, by the name of an installed distribution.


@contextlib.contextmanager
def watching(place: str) -> Iterator[None]:
    """Notes the modules that the code at `place` imports. A config file's place is empty."""
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            _importers[name] = _top(place)
            _read(name)  # Now, before the file can be edited again.


def stamp(places: Collection[str] | None = None) -> Stamp:
    """All that has been loaded so far, or only what those places and the config imported."""
    wanted = set(_importers.values()) if places is None else {"", *map(_top, places)}
    return merged(_read(name) for name, place in list(_importers.items()) if place in wanted)


def training_stamp(places: Collection[str]) -> Stamp:
    """All that has been loaded, but for the planners and costs that are not among `places`."""
    return stamp({*_importers.values()} - _planning | {*places})


def note_planning(place: str) -> None:
    """Marks the place as that of a planner or a cost, which training need not have run."""
    _planning.add(_top(place))


def merged(stamps: Iterable[Stamp]) -> Stamp:
    whole = Stamp(files={}, packages={})
    for each in stamps:
        whole["files"] |= each["files"]
        whole["packages"] |= each["packages"]
    return whole


def holds(taken: Stamp, places: Collection[str]) -> bool:
    """Whether nothing in it has changed, and `places` have now loaded no other file instead."""
    return not changes(taken) and {*stamp(places)["files"].values()} <= {*taken["files"].values()}


def changes(taken: Stamp) -> list[str]:
    """The files and packages that differ now."""
    then, now = (each["files"] | each["packages"] for each in (taken, refreshed(taken)))
    return [name for name in then if then[name] != now[name]]


def refreshed(taken: Stamp) -> Stamp:
    """The same files and packages, as they are now."""
    return Stamp(
        files={path: files.digest(Path(path)) for path in taken["files"]},
        packages={name: provenance.version(name) for name in taken["packages"]},
    )


@functools.cache
def _read(name: str) -> Stamp:
    """A module's hash or, if it is installed and no config names it, its package's version."""
    attributes, top = getattr(sys.modules.get(name), "__dict__", {}), name.partition(".")[0]
    file = attributes.get("__file__")
    is_config = "get_config" in attributes and not _importers[name]  # It is recorded by value.
    if not file or top in sys.stdlib_module_names or is_config:
        return Stamp(files={}, packages={})
    if provenance.is_ours(path := Path(file).resolve()) or top in provenance.MODULES:
        return Stamp(files={}, packages={})
    named = top == _importers[name]
    if not named and _is_installed(path) and top in _distributions():
        versions = {each: provenance.version(each) for each in _distributions()[top]}
        return Stamp(files={}, packages=versions)
    paths = [path, *_files_named_in(path, in_package=bool(attributes.get("__package__")))]
    return Stamp(files={shown(each): files.digest(each) for each in paths}, packages={})


def _files_named_in(module: Path, in_package: bool) -> Iterator[Path]:
    """Robot models and parameter files. MuJoCo opens them where Python cannot see it."""
    if module.suffix != ".py" or not module.is_file():
        return
    lines = (x for x in module.read_text(errors="replace").splitlines() if not _WRITING.search(x))
    for text in set(_NAMED_FILE.findall("\n".join(lines))):
        found = [path for path in (module.parent / text.lstrip("/"), Path(text)) if path.is_file()]
        below = f"{'**' if in_package else '*'}/{glob.escape(Path(text).name)}"
        for path in found or module.parent.glob(below):
            if path.is_file() and not files.is_our_record(path):  # Those change with every command.
                yield path.resolve()


def shown(path: Path) -> str:
    """Relative to the working folder if it lies there, so that a copied project checks its own."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def is_users(path: Path) -> bool:
    """Whether the file is neither ours, nor Python's, nor an installed package's."""
    full = path.resolve()
    others = provenance.is_ours(full) or _is_installed(full) or full.is_relative_to(_STANDARD)
    return full.is_file() and not others


def _top(place: str) -> str:
    return place if place.endswith(".py") else place.partition(".")[0]


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


_distributions = functools.cache(importlib.metadata.packages_distributions)
