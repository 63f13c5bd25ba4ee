"""JAX's cache of compiled programs: in the user's own folder, capped, and healed when damaged."""

import contextlib
import functools
import glob
import re
import warnings
from pathlib import Path
from typing import Any

import jax
import platformdirs

MOST_BYTES = 2 * 10**9
_FAILURE = r"Error (?:reading|writing) persistent compilation cache entry for '(.+?)'"


@functools.cache
def enable() -> None:
    """A folder that JAX was given already is used as it is, with no cap."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("cascade-wm") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if jax.config.values["jax_compilation_cache_max_size"] < 0:
            jax.config.update("jax_compilation_cache_max_size", MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)

    # JAX only warns of an entry that it cannot read, and never writes over it.
    show_others = warnings.showwarning

    def show(message: Any, *details: Any, **options: Any) -> None:
        if failed := re.match(_FAILURE, str(message)):
            _forget(failed[1])
        else:
            show_others(message, *details, **options)

    warnings.filterwarnings("always", _FAILURE)
    warnings.showwarning = show


def _forget(function: str) -> None:
    """Removes that function's entries, and any that a kill left without its time of last use."""
    folder = Path(jax.config.values["jax_compilation_cache_dir"])
    damaged = set(folder.glob(f"{glob.escape(function)}-*-cache"))
    if jax.config.values["jax_compilation_cache_max_size"] > 0:
        damaged |= {entry for entry in folder.glob("*-cache") if not _time_of(entry).exists()}
    for entry in damaged:
        with contextlib.suppress(OSError):  # A read-only cache stays as it is.
            entry.unlink()
            _time_of(entry).unlink()


def _time_of(entry: Path) -> Path:
    return entry.with_name(entry.name.removesuffix("cache") + "atime")
