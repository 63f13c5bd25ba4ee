"""What produced a result: the source, the packages and the commit."""

import contextlib
import functools
import hashlib
import importlib.metadata
import platform
import subprocess
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[2]
_SOURCE = ("cvi", "envs", "experiments", "planners", "wm")  # Configs are recorded by value.
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "mujoco", "numpy", "orbax-checkpoint")


@functools.cache
def source_hash() -> str:
    """Changes with any source file, and is the same in a checkout and in its wheel."""
    digest = hashlib.sha256()
    for path in sorted(path for package in _SOURCE for path in (_ROOT / package).rglob("*.py")):
        digest.update(path.relative_to(_ROOT).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def today() -> dict[str, Any]:
    return {"source_hash": source_hash(), "git_commit": git_commit(), "versions": versions()}


@functools.cache
def versions() -> dict[str, str]:
    installed = {package: importlib.metadata.version(package) for package in _PACKAGES}
    return {"python": platform.python_version(), **installed}


def git_commit() -> str | None:
    """The checkout's commit, or None for an installed copy."""
    command = ["git", f"--git-dir={_ROOT / '.git'}", "rev-parse", "HEAD"]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return None
