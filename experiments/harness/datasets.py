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

COLLECTED_AGAIN = "Move it away, and the training command collects it again."


def collect(folder: Path, shards: int, make_shard: Callable[[int], Dataset]) -> Dataset:
    """Makes the shards that `folder` lacks, and returns all of them joined."""
    parts = read_each(folder)
    with progress("collecting", shards, "shards", done=len(parts)) as advance:
        for index in sorted(set(range(shards)) - parts.keys()):
            parts[index] = make_shard(index)
            write(folder, index, parts[index])
            advance(1)
    return _joined([parts[index] for index in range(shards)])


def path_of(folder: Path, index: int) -> Path:
    return folder / f"{index:05d}.npz"


def write(folder: Path, index: int, shard: Dataset) -> None:
    with files.replacing(path_of(folder, index)) as scratch:
        np.savez(scratch, allow_pickle=False, **shard)


def read(folder: Path) -> Dataset:
    """Whatever shards are there, joined."""
    return _joined(list(read_each(folder).values()))


def read_each(folder: Path, if_damaged: str = COLLECTED_AGAIN) -> dict[int, Dataset]:
    paths = sorted(path for path in folder.glob("*.npz") if path.stem.isdecimal())
    return {int(path.stem): _read(path, if_damaged) for path in paths}


def _joined(parts: list[Dataset]) -> Dataset:
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _read(path: Path, if_damaged: str) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            if name := archive.testzip():
                raise ValueError(f"{name} fails its checksum")
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"The dataset file {path} is damaged ({error}). {if_damaged}") from None
