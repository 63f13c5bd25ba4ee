"""The cells of a CSV file, wherever its header stands and whatever separates them."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from experiments.inputs import log_cells, log_titles
from experiments.inputs.log_cells import Cells, LogError, folded

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # Lines.
_CELLS_PER_CHUNK = 500_000
_MOST_SAMPLED_ROWS = 5000
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan|true|false", re.IGNORECASE)
_DATE_AND_TIME = re.compile(r"\s*\d{4}-\d\d-\d\d[T ]\d\d:")

Record = list[str]


def read(path: Path, names: Sequence[str]) -> Cells:
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise LogError(f"{path} is not text. Save it as CSV in UTF-8, Parquet or npz.")
    text = str(decoded)
    lines = io.StringIO(text, newline=None)
    above, separator, header = _header(list(itertools.islice(lines, _HEADER_WITHIN)), names)
    where = f"{path}, row {above + 1}"
    last_named = max(log_cells.places(where, header, names, [False] * len(header)).values())
    width = max(place for place, title in enumerate(header) if title.strip()) + 1

    def records() -> Iterator[tuple[int, Record]]:
        lines.seek(0)
        return _records(path, itertools.islice(lines, above + 1, None), above + 1, separator, width)

    _, first = next(records(), (0, []))
    dated = {place for place, cell in enumerate(first) if _DATE_AND_TIME.match(cell)}
    extra = [place in dated or log_titles.is_marker(title) for place, title in enumerate(header)]
    places = log_cells.places(where, header, names, extra)

    rows: list[int] = []
    lengths: list[int] = []
    chunks, numbered = [pd.DataFrame(columns=list(places), dtype=str)], records()
    while True:
        flat: list[str] = []
        for row, record in itertools.islice(numbered, 1 + _CELLS_PER_CHUNK // width):
            rows.append(row)
            lengths.append(len(record))
            flat += record if len(record) == width else (record + [""] * width)[:width]
        if not flat:
            break
        log_cells.check_length(path, len(rows))
        chunks.append(
            pd.DataFrame({name: flat[at::width] for name, at in places.items()}, dtype=str)
        )

    uneven = _uneven((record for _, record in records()), np.array(lengths), width, last_named)
    cut = rows and not text.rstrip(" ").endswith(("\n", "\r"))
    unfinished = next((name for name in names if cut and places[name] == lengths[-1] - 1), "")
    columns = dict(pd.concat(chunks, ignore_index=True).items())
    return Cells(path, columns, np.array(rows, int), separator, uneven, unfinished)


def _header(lines: list[str], names: Sequence[str]) -> tuple[int, str, Record]:
    """The first line that, under some separator, holds the most of the names."""
    wanted = set(map(folded, names))

    def merit(candidate: tuple[int, str, Record]) -> tuple[int, int]:
        found = len(wanted & set(map(folded, candidate[2])))
        return found, len(candidate[2]) if found < len(wanted) else 0

    candidates = (
        (above, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for above, line in enumerate(lines or [""])
        for separator in _SEPARATORS
    )
    return max(candidates, key=merit)


def _records(
    path: Path, lines: Iterator[str], above: int, separator: str, width: int
) -> Iterator[tuple[int, Record]]:
    """Each record that is not blank, after the number of its first line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    row = above + 1
    try:
        for record in reader:
            if above + reader.line_num > row and any(_holds_a_row(c, separator) for c in record):
                raise LogError(
                    f"{path}, row {row}: a quotation mark opens a cell that swallows the rows up to"
                    f' {above + reader.line_num}. Remove the mark, or write it as """".'
                )
            if len(record) > width and "".join(record[width:]).strip():
                raise LogError(
                    f"{path}, row {row}: {len(record)} cells under {width} column names. Quote"
                    f" any cell that holds {separator!r}, such as a vector or a decimal comma."
                )
            if any(map(str.strip, record)):
                yield row, record
            row = above + reader.line_num + 1
    except csv.Error as error:
        raise LogError(f"{path}, row {row}: a quotation mark is out of place ({error}).") from None


def _holds_a_row(cell: str, separator: str) -> bool:
    """A note or a vector may span lines, but neither is mostly bare numbers and separators."""
    if "\n" not in cell or separator not in cell or re.fullmatch(r"(?s)\w*[\[({].*[\])}]", cell):
        return False
    kinds = collections.Counter(map(_kind, re.split(rf"[\n{re.escape(separator)}]", cell)))
    return kinds["number"] >= max(2, kinds["text"] / 3)


def _uneven(
    records: Iterator[Record], lengths: np.ndarray, width: int, last_named: int
) -> tuple[int, ...]:
    """The rows of unusual length that could have lost or gained a cell before their last named one.

    The others only lack, or add, empty cells at the end: shifted, their cells would put a number
    in a column of notes, or the like.
    """
    counts = collections.Counter(lengths.tolist())
    usual = max(counts, key=lambda length: (counts[length], length), default=0)
    longest = max(usual, width)
    odd = (lengths < usual) | (lengths > longest)
    if not odd.any():
        return ()
    stride = 1 + len(lengths) // _MOST_SAMPLED_ROWS
    kinds_in: dict[int, set[str]] = collections.defaultdict(set)
    rows_like: dict[tuple[int, tuple[str, ...]], list[int]] = collections.defaultdict(list)
    for row, record in enumerate(records):
        if odd[row]:
            start = min(last_named, len(record) - 1) if len(record) < usual else last_named + 1
            rows_like[start, tuple(map(_kind, record[start:]))].append(row)
        elif row % stride == 0:
            for place, cell in enumerate(record):
                kinds_in[place].add(_kind(cell))

    def could_have_shifted(start: int, kinds: tuple[str, ...]) -> bool:
        length = start + len(kinds)
        if length > longest and kinds[0] == "empty":
            return False
        shifts = range(1, usual - length + 1) if length < usual else range(longest - length, 0)
        return any(
            all(kind in kinds_in[place] for place, kind in enumerate(kinds, start + shift))
            for shift in shifts
        )

    doubtful = (rows for like, rows in rows_like.items() if could_have_shifted(*like))
    return tuple(sorted(itertools.chain.from_iterable(doubtful)))


def _kind(cell: str) -> str:
    if not (cell := cell.strip()):
        return "empty"
    if cell.startswith(("[", "(")):
        return "vector"
    return "number" if _NUMBER.fullmatch(cell) else "text"
