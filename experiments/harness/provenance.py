"""What produced a result: the source, the packages and the commit."""

import contextlib
import functools
import hashlib
import importlib.metadata
import platform
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
_SOURCE = ("cvi", "envs", "experiments", "planners", "wm")  # Configs are recorded by value.
PACKAGES = ("configs", *_SOURCE)
_PRESENTATION = frozenset(  # The names of such modules and packages.
    "benchmark benchmarks animation demo drawing figures charts plotting publish report"
    " side_view sweep_report tables tabulation".split()
)
# The libraries that results depend on: each distribution, and the module that it installs.
_LIBRARIES = {
    **{name: name for name in ("jax", "jaxlib", "flax", "optax", "mujoco", "numpy", "scipy")},
    **{name: name for name in ("brax", "gymnasium", "onnxruntime", "tokenizers")},
    "mujoco-mjx": "mujoco",
    "orbax-checkpoint": "orbax",
}
MODULES = frozenset(_LIBRARIES.values())


def is_ours(path: Path) -> bool:
    """Whether a resolved path lies in one of our packages."""
    return any(path.is_relative_to(ROOT / package) for package in PACKAGES)


@functools.cache
def source_hash() -> str:
    """Of the source that decides what is learned and played. The same in a checkout and a wheel."""
    return _hash_of(presentation=False)


@functools.cache
def presentation_hash() -> str:
    """Of the rest, which only times or shows results."""
    return _hash_of(presentation=True)


def _hash_of(presentation: bool) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for package in _SOURCE for path in (ROOT / package).rglob("*.py")):
        name = path.relative_to(ROOT)
        if _PRESENTATION.isdisjoint(name.with_suffix("").parts) != presentation:
            digest.update(name.as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def today() -> dict[str, Any]:
    return {"source_hash": source_hash(), "git_commit": git_commit(), "versions": versions()}


@functools.cache
def versions() -> dict[str, str]:
    installed = {name: number for name in _LIBRARIES if (number := version(name))}
    return {"python": platform.python_version(), **installed}


@functools.cache
def version(distribution: str) -> str:
    """Empty if it is not installed."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(distribution)
    return ""


def git_commit() -> str | None:
    """The checkout's commit, or None for an installed copy."""
    command = ["git", f"--git-dir={ROOT / '.git'}", "rev-parse", "HEAD"]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return None
