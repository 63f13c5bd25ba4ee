"""Finding the files of a log, and pulling named columns out of each. Imports no JAX."""

import csv
import functools
import glob
import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from experiments.harness import files, outputs
from experiments.inputs import log_cells, log_titles
from experiments.inputs.log_cells import Cells, LogError

MAX_BYTES = 10**9  # Of all files together.
SUFFIXES = (".csv", ".tsv", ".parquet", ".npz")
_RUN_FOLDERS = ("data", "eval", "checkpoints", "runs", "cells", "jobs", "sweeps")
_RESULT_FILES = ("predictions.csv", "results.csv", "episodes.csv")


def find(pattern: str) -> list[Path]:
    """A file, the logs anywhere under a folder, or a glob's matches, with ep2 before ep10."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (Path's own raises)
    if Path(pattern).is_file():
        paths = [Path(pattern)]
    else:
        wanted = f"{glob.escape(pattern)}/**" if Path(pattern).is_dir() else pattern
        matches = map(Path, glob.glob(wanted, recursive=True))  # noqa: PTH207 (It may be absolute.)
        paths = [path for path in matches if path.suffix.lower() in SUFFIXES and path.is_file()]
        is_record = functools.cache(files.is_our_record)
        paths = [path for path in paths if not _is_our_output(path, is_record)]
    if not paths:
        raise LogError(f"No CSV, Parquet or npz file at {pattern!r}.")
    if (size := sum(path.stat().st_size for path in paths)) > MAX_BYTES:
        raise LogError(f"{pattern} holds {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def fingerprint(pattern: str) -> str:
    digests = (hashlib.sha256(path.read_bytes()).digest() for path in find(pattern))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def read(path: Path, names: Sequence[str]) -> Cells:
    """The named columns, and any others that may mark time or episodes."""
    from experiments.inputs import log_text  # Loads pandas, which checking a config does not need.

    reader = {".parquet": _parquet, ".npz": _npz}.get(path.suffix.lower(), log_text.read)
    try:
        return reader(path, names)
    except LogError:
        raise
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise LogError(f"{path} cannot be read: {' '.join(str(error).split())}") from None


def _is_our_output(path: Path, is_record: Callable[[Path], bool]) -> bool:
    """Only what a command wrote is left out, since a user may keep logs in the same folder."""
    for folder in path.parents:
        if folder.name in _RUN_FOLDERS and is_record(folder.parent / "config.json"):
            return True
    is_table = path.with_suffix(".tex").exists() and path.with_suffix(".md").exists()
    home = path.parent.parent if path.parent.name == "tables" else path.parent
    if listed := outputs.Folder(home).written():
        return path.relative_to(home).as_posix() in listed
    # Results of version 0.2 list no files, and are known by their names.
    return (is_table or path.name in _RESULT_FILES) and is_record(home / "summary.json")


def _parquet(path: Path, names: Sequence[str]) -> Cells:
    from pyarrow import parquet, types

    with parquet.ParquetFile(path) as file:
        log_cells.check_length(path, file.metadata.num_rows)
        schema = file.schema_arrow
        extra = [types.is_timestamp(own.type) or log_titles.is_marker(own.name) for own in schema]
        places = log_cells.places(str(path), schema.names, names, extra)
        table = file.read([schema.names[place] for place in places.values()])
    columns = {name: table[schema.names[place]].to_pandas() for name, place in places.items()}
    return Cells(path, columns, 1 + np.arange(len(table)))


def _npz(path: Path, names: Sequence[str]) -> Cells:
    columns = {}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        extra = [log_titles.is_marker(title) for title in arrays.files]
        for name, place in log_cells.places(str(path), arrays.files, names, extra).items():
            try:
                columns[name] = np.atleast_1d(arrays[arrays.files[place]])
            except ValueError:  # A pickled array, which is never loaded.
                if name in names:
                    raise
    length = len(columns[names[0]])
    log_cells.check_length(path, length)
    for name, values in list(columns.items()):
        if len(values) != length or values.ndim > 2 or values.dtype.names:
            if name in names:
                raise LogError(
                    f"{path}, column {name!r}: its shape is {values.shape}, and it needs a number"
                    f" or a vector for each of {length} rows. Pad an episode's last action with"
                    " NaN."
                )
            del columns[name]
    return Cells(path, columns, 1 + np.arange(length))
