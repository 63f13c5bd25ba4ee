"""Rates with their counts and intervals, and tests of their differences."""

import dataclasses
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy  # Its `stats` loads on first use, which a demo never makes.


@dataclasses.dataclass(frozen=True)
class Rate:
    """A count out of a total, with its Wilson 95% interval."""

    count: int
    total: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, flags: npt.ArrayLike) -> Self:
        count, total = int(np.count_nonzero(flags)), int(np.size(flags))
        if total == 0:
            return cls(0, 0)
        interval = scipy.stats.binomtest(count, total).proportion_ci(method="wilson")
        return cls(count, total, count / total, float(interval.low), float(interval.high))

    def __str__(self) -> str:
        if self.rate is None or self.low is None or self.high is None:
            return "–"
        interval = f"{100 * self.low:.1f}–{100 * self.high:.1f}"
        return f"{self.rate:.1%} ({self.count}/{self.total}; {interval})"


@dataclasses.dataclass(frozen=True)
class Mean:
    """A mean, with Student's 95% interval."""

    mean: float
    total: int
    low: float
    high: float

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        mean, total = float(values.mean()), len(values)
        half = float(scipy.stats.t.ppf(0.975, total - 1) * values.sem()) if total > 1 else 0.0
        return cls(mean, total, mean - half, mean + half)

    def __str__(self) -> str:
        interval = f"; {self.low:,.2f} to {self.high:,.2f}" * (self.total > 1)
        return f"{self.mean:,.2f} ({self.total}{interval})"


def headline(rows: pd.DataFrame) -> dict[str, Rate | Mean]:
    """What episodes are judged by: success or, where that is undefined, their return."""
    if rows["success"].isna().any():
        return {"return": Mean.of(rows["return"])}
    return {"success": Rate.of(rows["success"])}


def intervals(rows: pd.DataFrame) -> str:
    if "return" in rows and "return" in headline(rows):
        return "Returns are means, with their counts and Student's 95% intervals over episodes."
    return "Rates come with their counts and Wilson 95% intervals over episodes."


def tallies(groups: list[pd.Series]) -> list[dict[str, int]]:
    """How often each value occurs in each group, the commonest first."""
    names = pd.concat(groups).value_counts().index
    return [{name: int((own == name).sum()) for name in names} for own in groups]


def level(score: Rate | Mean) -> tuple[float, float, float]:
    """The score and the ends of its interval, with rates in percent."""
    if isinstance(score, Mean):
        return score.mean, score.low, score.high
    middle, low, high = 100 * np.array([score.rate, score.low, score.high], float)
    return middle, low, high


class Shown(float):
    """A number that prints in a format of its own."""

    spec: str

    def __new__(cls, value: float, spec: str) -> Self:
        shown = super().__new__(cls, value)
        shown.spec = spec
        return shown

    def __str__(self) -> str:
        return format(float(self), self.spec)


def gap(score: Rate | Mean, other: Rate | Mean) -> Shown:
    """A difference of two scores. That of rates is in percentage points."""
    return Shown(level(score)[0] - level(other)[0], "+z.1f")


def fisher_p(first: Rate, second: Rate) -> float:
    """Fisher's exact test, two-sided, of two independent samples."""
    counts = [[rate.count, rate.total - rate.count] for rate in (first, second)]
    return float(scipy.stats.fisher_exact(counts).pvalue)


def paired_p(first: pd.Series, second: pd.Series) -> float:
    """McNemar's exact test, two-sided, over the trials that the two indexes share."""
    first, second = first.align(second, join="inner")
    wins, losses = int((first > second).sum()), int((first < second).sum())
    return float(scipy.stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def compare(flags: pd.Series, reference: pd.Series, paired: bool) -> dict[str, Any]:
    ours, theirs = Rate.of(flags), Rate.of(reference)
    return {
        "count": f"{ours.count}/{ours.total}",
        "reference": f"{theirs.count}/{theirs.total}",
        "difference (points)": gap(ours, theirs),
        "paired p": Shown(paired_p(flags, reference), ".2g") if paired else None,
        "Fisher p": Shown(fisher_p(ours, theirs), ".2g"),
    }
