"""One table in every format. Text stays text in each."""

import csv
import dataclasses
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tabulate import tabulate

from experiments.harness import files
from experiments.harness.statistics import Shown


def as_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return re.sub(r"^(?=[=+@-])", "'", text)


@dataclasses.dataclass(frozen=True)
class Table:
    rows: list[dict[str, Any]]

    def text(self) -> str:
        return self._format("simple")

    def html(self) -> str:
        return self._format("html")

    def markdown(self) -> str:
        return self._format("github", lambda text: re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text))

    def latex(self) -> str:
        return self._format("latex_booktabs").replace("–", "--")

    def csv(self) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(self._cells(as_text))
        return buffer.getvalue()

    def save(self, stem: Path) -> None:
        for suffix, content in ((".md", self.markdown), (".csv", self.csv), (".tex", self.latex)):
            files.write(stem.with_suffix(suffix), content().rstrip() + "\n")

    def _format(self, style: str, escape: Callable[[str], str] = str) -> str:
        return str(tabulate(self._cells(escape), "firstrow", style, disable_numparse=True))

    def _cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        def cell(value: Any) -> str:
            if isinstance(value, str):
                return escape(" ".join(value.split()))
            if isinstance(value, float) and not isinstance(value, Shown):
                return f"{value:.{3 if abs(value) < 1 else 1}f}"
            return "–" if value is None else str(value)

        header = list(dict.fromkeys(name for row in self.rows for name in row))
        return [list(map(cell, row)) for row in [header, *(map(r.get, header) for r in self.rows)]]
