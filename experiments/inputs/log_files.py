"""Finding the files of a log, and pulling named columns out of each. Imports no JAX."""

import csv
import dataclasses
import glob
import hashlib
import io
import itertools
import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

MAX_BYTES = 10**9  # Of all files together.
MAX_ROWS = 5_000_000
SUFFIXES = (".csv", ".tsv", ".parquet", ".npz")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # Lines.
_ROWS_PER_CHUNK = 50_000


class LogError(ValueError):
    """The message names the file and, where there is one, the row and the column."""


@dataclasses.dataclass(frozen=True)
class Cells:
    """A file's wanted columns as they are stored: pandas series, or arrays with a row each."""

    path: Path
    columns: dict[str, Any]
    rows: np.ndarray  # What a user calls each row: its line in a text file, or its place from 1.
    separator: str = ""

    def error(self, row: int, column: str, problem: str) -> LogError:
        return LogError(f"{self.path}, row {self.rows[row]}, column {column!r}: {problem}.")


def find(pattern: str) -> list[Path]:
    """A file, the logs anywhere under a folder, or a glob's matches, with ep2 before ep10."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (Path's own raises)
    if Path(pattern).is_file():
        paths = [Path(pattern)]
    else:
        wanted = f"{glob.escape(pattern)}/**" if Path(pattern).is_dir() else pattern
        matches = map(Path, glob.glob(wanted, recursive=True))  # noqa: PTH207 (It may be absolute.)
        paths = [path for path in matches if path.suffix.lower() in SUFFIXES and path.is_file()]
    if not paths:
        raise LogError(f"No CSV, Parquet or npz file at {pattern!r}.")
    if (size := sum(path.stat().st_size for path in paths)) > MAX_BYTES:
        raise LogError(f"{pattern} holds {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def fingerprint(pattern: str) -> str:
    digests = (hashlib.sha256(path.read_bytes()).digest() for path in find(pattern))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def read(path: Path, names: Sequence[str]) -> Cells:
    reader = {".parquet": _parquet, ".npz": _npz}.get(path.suffix.lower(), _text)
    try:
        return reader(path, names)
    except LogError:
        raise
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise LogError(f"{path} cannot be read: {' '.join(str(error).split())}") from None


def _text(path: Path, names: Sequence[str]) -> Cells:
    import pandas as pd

    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise LogError(f"{path} is not text. Save it as CSV in UTF-8, Parquet or npz.")
    text = io.StringIO(str(decoded), newline=None)
    lines = list(itertools.islice(text, _HEADER_WITHIN)) or [""]
    # The header is the first line that, under some separator, holds the most of the names.
    wanted = set(map(_folded, names))
    above, separator, header = max(
        (
            (
                number,
                separator,
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), []),
            )
            for number, line in enumerate(lines)
            for separator in _SEPARATORS
        ),
        key=lambda each: (
            found := len(wanted & set(map(_folded, each[2]))),
            (found < len(wanted)) * len(each[2]),
        ),
    )
    places = [_place(f"{path}, row {above + 1}", header, name) for name in names]
    width = max(place for place, title in enumerate(header) if title.strip()) + 1
    records = csv.reader(
        itertools.chain(lines[above + 1 :], text),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[int] = []

    def picked(record: list[str]) -> list[str]:
        rows.append(above + 1 + records.line_num)
        if "".join(record[width:]).strip():
            raise LogError(
                f"{path}, row {rows[-1]}: {len(record)} cells under {width} column names. Quote"
                f" any cell that holds {separator!r}, such as a vector or a decimal comma."
            )
        return [record[place] if place < len(record) else "" for place in places]

    filled, chunks = (picked(record) for record in records if "".join(record).strip()), []
    try:
        while chunk := list(itertools.islice(filled, _ROWS_PER_CHUNK)):
            chunks.append(pd.DataFrame(chunk, columns=names, dtype=str))
            _check_length(path, len(rows))
    except csv.Error as error:
        row = max(rows, default=above + 1) + 1
        raise LogError(f"{path}, row {row}: a quotation mark is out of place ({error}).") from None
    table = pd.concat(chunks, ignore_index=True) if chunks else pd.DataFrame(columns=names)
    return Cells(path, dict(table.items()), np.array(rows, int), separator)


def _parquet(path: Path, names: Sequence[str]) -> Cells:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        _check_length(path, file.metadata.num_rows)
        titles = file.schema_arrow.names
        own = {name: titles[_place(str(path), titles, name)] for name in names}
        table = file.read(list(own.values()))
    columns = {name: table[title].to_pandas() for name, title in own.items()}
    return Cells(path, columns, 1 + np.arange(len(table)))


def _npz(path: Path, names: Sequence[str]) -> Cells:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        own = {name: arrays.files[_place(str(path), arrays.files, name)] for name in names}
        columns = {name: np.atleast_1d(arrays[title]) for name, title in own.items()}
    length = len(columns[names[0]])
    _check_length(path, length)
    for name, values in columns.items():
        if len(values) != length or values.ndim > 2 or values.dtype.names:
            raise LogError(
                f"{path}, column {name!r}: its shape is {values.shape}, and it needs a number or"
                f" a vector for each of {length} rows. Pad an episode's last action with NaN."
            )
    return Cells(path, columns, 1 + np.arange(length))


def _place(where: str, titles: Sequence[str], name: str) -> int:
    """Letter case and padding matter only if they tell two titles apart."""
    exact = [place for place, title in enumerate(titles) if title.strip() == name]
    places = exact or [p for p, title in enumerate(titles) if _folded(title) == _folded(name)]
    if len(places) > 1:
        raise LogError(f"{where}: {len(places)} columns are named {name!r}. Rename all but one.")
    if not places:
        found = ", ".join(title.strip() for title in titles)[:300] or "none"
        raise LogError(f"{where}: no column {name!r}. Its columns: {found}.")
    return places[0]


def _folded(title: str) -> str:
    return title.lstrip("#\ufeff").strip().casefold()


def _check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise LogError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
