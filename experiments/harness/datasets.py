"""Collected data, kept as numbered shards so that collection can resume."""

import shutil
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


def collect(
    folder: Path, present: dict[int, Dataset], shards: int, make_shard: Callable[[int], Dataset]
) -> Dataset:
    """Makes the shards that are not `present` in the folder, and returns all of them joined."""
    parts = dict(present)
    with progress("collecting", shards, "shards", done=len(parts)) as advance:
        for index in sorted(set(range(shards)) - parts.keys()):
            parts[index] = make_shard(index)
            write(folder, index, parts[index])
            advance(1)
    return joined([parts[index] for index in range(shards)])


def copy_shards(source: Path, folder: Path, shards: int) -> None:
    """Those of the first so many that the source has, and the folder lacks."""
    for index in range(shards):
        if path_of(source, index).exists() and not path_of(folder, index).exists():
            files.write(path_of(folder, index), path_of(source, index).read_bytes())


def inherit(source: Path, folder: Path, same_task: bool) -> None:
    """Copies all the data of another run to `inherited/`: a folder for each run, oldest first.

    Unless the task is the same, each shard is marked with `other_task`.
    """
    if not (folder / "inherited").exists():
        runs = [*_inherited_folders(source), source]
        shutil.rmtree(partial := folder / ".inherited", ignore_errors=True)
        for number, run in enumerate(runs):
            (partial / f"{number:03d}").mkdir(parents=True)
            for index, shard in read_each(run).items():
                mark = {} if same_task else {"other_task": np.ones(1, bool)}
                write(partial / f"{number:03d}", index, shard | mark)
        partial.rename(folder / "inherited")


def inherited(folder: Path) -> list[dict[int, Dataset]]:
    """The shards of each earlier run that had any, oldest first."""
    advice = f"Move {folder / 'inherited'} away, and the training command copies it again."
    return list(filter(None, (read_each(run, advice) for run in _inherited_folders(folder))))


def inherited_shards(folder: Path) -> list[Dataset]:
    """The shards of earlier runs, without those that a later run collected again."""
    runs, own = inherited(folder), {_digest(shard) for shard in read_each(folder).values()}
    distinct = {_digest(shard): shard for run in runs for shard in run.values()}
    return [shard for digest, shard in distinct.items() if digest not in own]


def path_of(folder: Path, index: int) -> Path:
    return folder / f"{index:05d}.npz"


def write(folder: Path, index: int, shard: Dataset) -> None:
    with files.replacing(path_of(folder, index)) as scratch:
        np.savez(scratch, allow_pickle=False, **shard)


def read(folder: Path) -> Dataset:
    """Whatever shards are there, joined."""
    return joined(list(read_each(folder).values()))


def read_each(folder: Path, if_damaged: str = COLLECTED_AGAIN) -> dict[int, Dataset]:
    paths = sorted(path for path in folder.glob("*.npz") if path.stem.isdecimal())
    return {int(path.stem): _read(path, if_damaged) for path in paths}


def joined(parts: list[Dataset]) -> Dataset:
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _inherited_folders(folder: Path) -> list[Path]:
    return sorted(folder.glob("inherited/[0-9]*"))


def _digest(shard: Dataset) -> str:
    return files.hashed(b"".join(shard[name].tobytes() for name in sorted(shard)))


def _read(path: Path, if_damaged: str) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            if name := archive.testzip():
                raise ValueError(f"{name} fails its checksum")
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"The dataset file {path} is damaged ({error}). {if_damaged}") from None
