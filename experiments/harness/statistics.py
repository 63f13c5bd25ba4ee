"""Rates with their counts and intervals."""

import dataclasses
from typing import Self

import numpy as np
import numpy.typing as npt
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

    def __str__(self) -> str:
        if self.rate is None or self.low is None or self.high is None:
            return "–"
        interval = f"{100 * self.low:.1f}–{100 * self.high:.1f}"
        return f"{self.rate:.1%} ({self.count}/{self.total}; {interval})"
