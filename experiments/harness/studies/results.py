"""All that a study measured. Its tables are built from this alone."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any, Self

import pandas as pd

from experiments.harness import episodes, files
from experiments.harness.errors import UserError
from experiments.harness.studies.spec import Cell


@dataclasses.dataclass(frozen=True)
class Results:
    episodes: pd.DataFrame
    cells: list[dict[str, Any]]  # For each cell and training seed: costs, timings, diagnostics.
    origin: dict[str, Any]

    @classmethod
    def of(cls, rows: pd.DataFrame, cells: list[dict[str, Any]], origin: dict[str, Any]) -> Self:
        """Settles each cell's rows, over all of its seeds."""
        if not rows.empty:
            labels = list(rows.columns.intersection({name for each in cells for name in each}))
            labels.remove("seed")
            groups = rows.groupby(labels, sort=False, dropna=False)
            rows = pd.concat(episodes.settled(own) for _, own in groups).sort_index()
        return cls(rows, cells, origin)

    def save(self, folder: Path) -> None:
        files.write(folder / "episodes.csv", self.episodes.convert_dtypes().to_csv(index=False))
        files.write(folder / "cells.jsonl", "".join(json.dumps(row) + "\n" for row in self.cells))
        files.write_json(folder / "origin.json", self.origin)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads what `save` wrote. The episodes may have been compressed since."""
        path = min(folder.glob("episodes.csv*"), default=folder / "episodes.csv")
        try:
            cells = list(map(json.loads, (folder / "cells.jsonl").read_bytes().splitlines()))
            origin = json.loads((folder / "origin.json").read_bytes())
            played = path.stat().st_size > 1  # A study of diagnostics alone has no rows.
            rows = pd.read_csv(path, low_memory=False) if played else pd.DataFrame()
            if path.suffix == ".csv" and not path.read_bytes().endswith(b"\n"):
                raise ValueError(f"{path.name} is cut short")
            return cls.of(rows, cells, origin)
        except (OSError, ValueError, EOFError, KeyError) as error:
            raise UserError(
                f"{folder} does not hold a table's saved rows ({error}). Name a folder under eval/."
            ) from None

    def rows(self, cell: Cell) -> pd.DataFrame:
        rows = self._by_cell.get((cell.name, cell.agent))
        for column, value in cell.key.items():
            rows = None if rows is None else rows[rows[column] == value]
        if rows is None or rows.empty:
            raise _lacking(cell)
        return rows

    def measured(self, cell: Cell, name: str) -> list[Any]:
        """One value for each training seed that has it."""
        own = [row for row in self.cells if cell.key.items() <= row.items() and name in row]
        if not own:
            raise _lacking(cell)
        return [row[name] for row in own]

    @functools.cached_property
    def _by_cell(self) -> dict[Any, pd.DataFrame]:
        return {} if self.episodes.empty else dict(list(self.episodes.groupby(["cell", "agent"])))


def _lacking(cell: Cell) -> UserError:
    return UserError(
        f"The saved rows lack {cell.agent} in the cell {cell.name!r}. Choose the tables that they"
        " hold with --config.only, or drop --rows to run it."
    )
