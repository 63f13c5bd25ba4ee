"""From a log's cells to numbers. Whatever could be read in two ways is refused."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments.inputs.log_cells import Cells

_EMPTY = ("", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_LIKE_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:[.,]\d{3})+"
_TIDY = r"[-+0-9.,e]*"
_MOST_COMPARED = 10_000
_ENOUGH_DECIMALS = 10  # Numbers that are written in full differ in length beyond these.
_LARGEST = 1e19  # Its square is still a float32, and times in nanoseconds pass.


def numbers(cells: Cells, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Each column as (rows,) or, if its cells are vectors, (rows, size). Empty cells are NaN."""
    items = {name: _items(cells, name) for name in names}
    texts = {name: own for name, (own, _) in items.items() if own.dtype != float}
    _check_commas(cells, texts)
    _check_thousands(cells, texts)
    columns = {}
    for name, (own, size) in items.items():
        values = _parsed(cells, name, own) if name in texts else own
        _refuse(cells, name, own, values.abs() > _LARGEST, "is infinite or too large")
        columns[name] = np.full((len(cells.rows), size or 1), np.nan)
        columns[name][own.index.unique()] = values.to_numpy().reshape(-1, size or 1)
        columns[name] = columns[name] if size else columns[name][:, 0]
    return columns


def single(cells: Cells, name: str) -> pd.Series:
    """A column of labels, flags or times as stored. A vector of one becomes its item."""
    column = cells.columns[name]
    if column.ndim == 2:
        return pd.Series(column[:, 0] if column.shape[1] == 1 else list(map(tuple, column)))
    column = pd.Series(column)
    if column.dtype.kind in "OS" and not isinstance(column.dtype, pd.StringDtype):
        return column.astype(object).map(_only_item).infer_objects()
    return column


def check_last_cell(cells: Cells, least_lost: int, padding: Sequence[str] = ()) -> None:
    """Refuses a text that ends in a number with that many fewer decimals than its column has."""
    texts = cells.columns[cells.unfinished].str.strip()
    last, others = texts.iloc[-1], texts.iloc[-_MOST_COMPARED:-1].drop_duplicates()
    if last.lower() in (*_EMPTY, *padding) or (others == last).any() or len(others) < 10:
        return
    decimals = pd.concat([others, texts.iloc[-1:]]).str.extract(r"[.,](\d*)")[0].fillna("")
    usual, own = decimals.iloc[:-1].str.len(), len(decimals.iloc[-1])
    padded = usual.nunique() == 1 and decimals.iloc[:-1].str.endswith("0").any()
    lost = usual.median() - own >= (1 if padded else least_lost) and (usual <= own).mean() < 0.02
    scientific = others.str.contains(r"\d[eE]").all() and "e" not in last.lower()
    if scientific or (lost and own < _ENOUGH_DECIMALS and "e" not in last.lower()):
        problem = (
            f"the file ends in {last!r}, which looks cut short. Delete the row or, if it is whole,"
            " end it with a line break"
        )
        raise cells.error(len(texts) - 1, cells.unfinished, problem)


def _only_item(cell: Any) -> Any:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return cell[0] if isinstance(cell, np.ndarray) and len(cell) == 1 else cell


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
    text = values.astype(str).fillna("")
    if text.str.fullmatch(_TIDY).all():  # Much faster to see than to bring about.
        return text
    text = text.str.replace(r"\s+", " ", regex=True)
    return text.str.replace("−", "-").str.strip().str.lower()


def _check_commas(cells: Cells, texts: dict[str, pd.Series]) -> None:
    """A comma is a decimal one if no number has a point, and some comma cannot mark thousands."""
    if not any(own.str.contains(",", regex=False).any() for own in texts.values()):
        return
    commas = {name: own[own.str.fullmatch(r"[-+\d.e]*,[-+\d.,e]*")] for name, own in texts.items()}
    pointed = any(own.str.contains(r"\d\.\d").any() for own in texts.values())
    decimal = any((~own.str.fullmatch(_LIKE_THOUSANDS)).any() for own in commas.values())
    if pointed or not decimal:
        problem = "has a comma, which may mark decimals or thousands here. Use decimal points alone"
        for name, own in commas.items():
            _refuse(cells, name, own, own.notna(), problem)


def _check_thousands(cells: Cells, texts: dict[str, pd.Series]) -> None:
    """Refuses 1.000 beside 999: a column of whole numbers, and of others with three decimals."""
    like = {
        name: own.str.fullmatch(f"(?:[^.,]*|{_LIKE_THOUSANDS})").all()
        for name, own in texts.items()
    }
    decimals_elsewhere = cells.separator in ("", ",") or not all(like.values())
    for name, own in texts.items():
        if like[name] and own.str.fullmatch(r"[+-]?[1-9]\d{0,2}").any():
            # Whatever writes 999 without decimals would not write 1.200 for 1.2.
            doubtful = own.str.contains(r"[.,].*0$" if decimals_elsewhere else r"[.,]")
            problem = (
                "may have a thousands mark, as others here have no decimals. Remove such marks"
            )
            _refuse(cells, name, own, doubtful, problem)


def _parsed(cells: Cells, name: str, texts: pd.Series) -> pd.Series:
    if texts.str.fullmatch(_NUMBER).all():
        return texts.astype("float64[pyarrow]").astype(float)
    plain = texts.str.replace(",", ".").replace({"true": "1", "false": "0"})
    is_number = plain.str.fullmatch(_NUMBER)
    _refuse(cells, name, texts, ~is_number & ~plain.isin(_EMPTY), "is not a number")
    return plain.where(is_number).astype(float)


def _refuse(cells: Cells, name: str, values: pd.Series, bad: Any, problem: str) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        raise cells.error(values.index[first], name, f"{str(values.iloc[first])[:60]!r} {problem}")
