"""From a log's cells to numbers. Whatever could be read in two ways is refused."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments.inputs.log_files import Cells

_EMPTY = ("", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_LIKE_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+"
_LARGEST = 1e19  # Its square is still a float32, and times in nanoseconds pass.


def numbers(cells: Cells, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Each column as (rows,) or, if its cells are vectors, (rows, size). Empty cells are NaN."""
    items = {name: _items(cells, name) for name in names}
    texts = {name: own for name, (own, _) in items.items() if own.dtype != float}
    _check_commas(cells, texts)
    columns = {}
    for name, (own, size) in items.items():
        values = _parsed(cells, name, own) if name in texts else own
        _refuse(cells, name, own, values.abs() > _LARGEST, "is infinite or too large")
        columns[name] = np.full((len(cells.rows), size or 1), np.nan)
        columns[name][own.index.unique()] = values.to_numpy().reshape(-1, size or 1)
        columns[name] = columns[name] if size else columns[name][:, 0]
    return columns


def _items(cells: Cells, name: str) -> tuple[pd.Series, int]:
    """The column's single numbers or texts, indexed by row, and its vectors' size or zero."""
    column = cells.columns[name]
    if column.ndim == 2:
        own = pd.Series(column.ravel(), np.arange(len(column)).repeat(column.shape[1]))
        return _plain(own), column.shape[1]
    column = pd.Series(column).dropna()
    if column.dtype == object and column.map(np.ndim).any():
        return _exploded(cells, name, column.map(np.ravel))
    column = _plain(column)
    if column.dtype == float or not column.str.match(r"[\[(]").any():
        return column, 0
    column = column[~column.isin(_EMPTY)]
    _refuse(cells, name, column, ~column.str.fullmatch(r"\[.*\]|\(.*\)"), "is not a whole vector")
    inner = column.str[1:-1].str.strip()
    pointed = inner.str.contains(".", regex=False).any()
    commas = not pointed and inner.str.contains(r"\d,\d").any()
    if commas and cells.separator != "," and inner.str.contains(r"[\s;]").any():
        between = r",?\s*[\s;]\s*"  # The commas between digits are then decimal ones.
    else:
        between = r"\s*[,;\s]\s*"
        if commas and (cells.separator not in ("", ",") or inner.str.contains(r"[\s;]").any()):
            problem = "may hold decimal commas. Use points, or put spaces between its numbers"
            _refuse(cells, name, column, inner.str.contains(r"\d,\d"), problem)
    return _exploded(cells, name, inner[inner != ""].str.split(between, regex=True))


def _exploded(cells: Cells, name: str, vectors: pd.Series) -> tuple[pd.Series, int]:
    sizes = vectors.map(len)
    vectors, sizes = vectors[sizes > 0], sizes[sizes > 0]
    size = int(sizes.mode().max()) if len(sizes) else 0
    _refuse(cells, name, vectors, sizes != size, f"is not a vector of {size}, as the others are")
    return _plain(vectors.explode().infer_objects()), size


def _plain(values: pd.Series) -> pd.Series:
    """Floats, or else tidy lower-case text."""
    if values.dtype.kind in "mM":  # Times, as seconds from the first.
        return (values - values.min()).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_complex_dtype(values):
        return values.astype(float)
    text = values.astype(str).fillna("").str.replace(r"\s+", " ", regex=True)
    return text.str.replace("−", "-").str.strip().str.lower()


def _check_commas(cells: Cells, texts: dict[str, pd.Series]) -> None:
    """A comma is a decimal one if no number has a point, and some comma cannot mark thousands."""
    commas = {name: own[own.str.fullmatch(r"[-+\d.e]*,[-+\d.,e]*")] for name, own in texts.items()}
    pointed = any(own.str.contains(r"\d\.\d").any() for own in texts.values())
    decimal = any((~own.str.fullmatch(_LIKE_THOUSANDS)).any() for own in commas.values())
    if pointed or not decimal:
        problem = "has a comma, which may mark decimals or thousands here. Use decimal points alone"
        for name, own in commas.items():
            _refuse(cells, name, own, own.notna(), problem)


def _parsed(cells: Cells, name: str, texts: pd.Series) -> pd.Series:
    plain = texts.str.replace(",", ".").replace({"true": "1", "false": "0"})
    is_number = plain.str.fullmatch(_NUMBER)
    _refuse(cells, name, texts, ~is_number & ~plain.isin(_EMPTY), "is not a number")
    return plain.where(is_number).astype(float)


def _refuse(cells: Cells, name: str, values: pd.Series, bad: Any, problem: str) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        raise cells.error(values.index[first], name, f"{str(values.iloc[first])[:60]!r} {problem}")
