"""Rates with their counts and intervals, and tests of their differences."""

import dataclasses
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.stats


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

    @property
    def fraction(self) -> float:
        return self.count / self.total

    def __str__(self) -> str:
        if self.rate is None or self.low is None or self.high is None:
            return "–"
        interval = f"{100 * self.low:.1f}–{100 * self.high:.1f}"
        return f"{self.rate:.1%} ({self.count}/{self.total}; {interval})"


class Shown(float):
    """A number that prints in a format of its own."""

    spec: str

    def __new__(cls, value: float, spec: str) -> Self:
        shown = super().__new__(cls, value)
        shown.spec = spec
        return shown

    def __str__(self) -> str:
        return format(float(self), self.spec)


def points(difference: float) -> Shown:
    """A difference of two rates, in percentage points."""
    return Shown(100 * difference, "+z.1f")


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
        "difference (points)": points(ours.fraction - theirs.fraction),
        "paired p": Shown(paired_p(flags, reference), ".2g") if paired else None,
        "Fisher p": Shown(fisher_p(ours, theirs), ".2g"),
    }
