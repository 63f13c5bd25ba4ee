"""Collected data, kept as numbered shards so that collection can resume."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.harness import files
from experiments.harness.errors import UserError
from experiments.harness.progress import progress

Dataset = dict[str, np.ndarray]
"""Named arrays with one row per sample."""


def collect(folder: Path, shards: int, make_shard: Callable[[int], Dataset]) -> Dataset:
    """Makes the shards that `folder` lacks, and returns all of them joined."""
    paths = [folder / f"{index:05d}.npz" for index in range(shards)]
    parts = {index: _read(path) for index, path in enumerate(paths) if path.exists()}
    with progress("collecting", shards, "shards", done=len(parts)) as advance:
        for index in sorted(set(range(shards)) - parts.keys()):
            parts[index] = make_shard(index)
            with files.replacing(paths[index]) as scratch:
                np.savez(scratch, allow_pickle=False, **parts[index])
            advance(1)
    return _joined([parts[index] for index in range(shards)])


def read(folder: Path) -> Dataset:
    """Whatever shards are there."""
    return _joined(list(map(_read, sorted(folder.glob("[0-9]*.npz")))))


def verify(folder: Path) -> None:
    for path in sorted(folder.glob("[0-9]*.npz")):
        _read(path)


def _joined(parts: list[Dataset]) -> Dataset:
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _read(path: Path) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            if name := archive.testzip():
                raise ValueError(f"{name} fails its checksum")
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"The dataset file {path} is damaged ({error}). Move it away,"
            " and it is collected again."
        ) from None
