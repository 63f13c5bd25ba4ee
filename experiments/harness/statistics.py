"""Rates with their counts and intervals, and tests of their differences."""

import dataclasses
import warnings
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
    """A mean over episodes or over training seeds, with Student's 95% interval."""

    mean: float
    total: int
    low: float
    high: float
    over: str = "episodes"

    @classmethod
    def of(cls, values: pd.Series, over: str = "episodes") -> Self:
        mean, total = float(values.mean(skipna=False)), len(values)
        half = float(scipy.stats.t.ppf(0.975, total - 1) * values.sem()) if total > 1 else 0.0
        return cls(mean, total, mean - half, mean + half, over)

    def __str__(self) -> str:
        if np.isnan(self.mean):
            return "–"
        spec = number_format(self.mean)
        count = f"{self.total} seeds" if self.over == "seeds" else self.total
        interval = f"; {self.low:{spec}} to {self.high:{spec}}" if self.total > 1 else ""
        return f"{self.mean:{spec}} ({count}{interval})"


def number_format(value: float) -> str:
    """Two decimals, or else three significant digits where those would show too little."""
    return ".3g" if 0 < abs(value) < 1 else "z,.2f"


def mean_return(rows: pd.DataFrame) -> Mean:
    """Episodes of one training seed are not independent, so given several, the seed is the unit."""
    if len(by_seed := seed_returns(rows)) > 1:
        return Mean.of(by_seed, "seeds")
    return Mean.of(rows["return"])


def seed_returns(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby("seed")["return"].mean() if "seed" in rows else pd.Series()


def measure(rows: pd.DataFrame) -> str:
    """What episodes are judged by: success or, where any leaves that undefined, their return."""
    return "return" if rows["success"].isna().any() else "success"


def headline(rows: pd.DataFrame, measure: str, table: pd.DataFrame) -> dict[str, Any]:
    """The score by that measure, and its count of `sim_error` if the whole table has any."""
    counted = {"sim_error": failures(rows)} if "return_until_error" in table else {}
    return {measure: score(rows, measure)} | counted


def score(rows: pd.DataFrame, measure: str) -> Rate | Mean:
    return mean_return(rows) if measure == "return" else Rate.of(rows["success"])


def failures(rows: pd.DataFrame) -> int:
    return int((rows["outcome"] == "sim_error").sum())


def rank(rows: pd.DataFrame, measure: str) -> tuple[float, ...]:
    """Least for the best. A return that was partly guessed, after `sim_error`, ranks behind."""
    failed, middle = failures(rows) / len(rows), level(score(rows, measure))[0]
    guessed = failed if measure == "return" else 0
    steps = rows["steps"].mean()  # Fewer are better, but not fewer before a crash.
    return guessed, -np.nan_to_num(middle, nan=-np.inf), failed, -steps if failed else steps


def intervals(rows: pd.DataFrame) -> str:
    """A sentence or two on how to read the scores of these rows."""
    if rows.empty or measure(rows) == "success":
        return "Rates come with their counts and Wilson 95% intervals over episodes."
    said = "Returns are means, with their counts and Student's 95% intervals over episodes"
    said += " or, where a row has several, training seeds." if len(seed_returns(rows)) > 1 else "."
    if failed := failures(rows):
        said += (
            f" {failed} episodes ended in sim_error. Each counts as no better than the worst whole"
            " episode of its row."
        )
    return said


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
        return "–" if np.isnan(self) else format(float(self), self.spec)


def gap(score: Rate | Mean, other: Rate | Mean) -> Shown:
    """A difference of two scores. That of rates is in percentage points."""
    difference = level(score)[0] - level(other)[0]
    return Shown(
        difference, "+z.1f" if isinstance(score, Rate) else f"+{number_format(difference)}"
    )


def fisher_p(first: Rate, second: Rate) -> float:
    """Fisher's exact test, two-sided, of two independent samples."""
    counts = [[rate.count, rate.total - rate.count] for rate in (first, second)]
    return float(scipy.stats.fisher_exact(counts).pvalue)


def paired_p(first: pd.Series, second: pd.Series) -> float:
    """McNemar's exact test, two-sided, over the trials that the two indexes share."""
    first, second = first.align(second, join="inner")
    wins, losses = int((first > second).sum()), int((first < second).sum())
    return float(scipy.stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def compare_returns(rows: pd.DataFrame, reference: pd.DataFrame, paired: bool) -> dict[str, Any]:
    """Student's tests, on seeds if either side has several, and otherwise on episodes.

    Seeds pair up only if both sides have the same ones, which then played the same episodes.
    """
    sides = [seed_returns(each) for each in (rows, reference)]
    if max(map(len, sides)) == 1:
        sides = [each.set_index("episode")["return"] for each in (rows, reference)]
    ours, theirs = mean_return(rows), mean_return(reference)
    enough, paired = min(map(len, sides)) > 1, paired and sides[0].index.equals(sides[1].index)
    with warnings.catch_warnings(action="ignore"):  # Equal samples give NaN, shown as p = 1.
        pairs = scipy.stats.ttest_rel(*sides).pvalue if enough and paired else None
        welch = scipy.stats.ttest_ind(*sides, equal_var=False).pvalue if enough else None
    defined = not np.isnan(ours.mean + theirs.mean)
    return {"mean": ours, "reference": theirs, "difference": gap(ours, theirs)} | {
        name: Shown(np.nan_to_num(p, nan=1.0), ".2g") if defined and p is not None else None
        for name, p in (("paired p", pairs), ("Welch p", welch))
    }


def compare(flags: pd.Series, reference: pd.Series, paired: bool) -> dict[str, Any]:
    ours, theirs = Rate.of(flags), Rate.of(reference)
    return {
        "count": f"{ours.count}/{ours.total}",
        "reference": f"{theirs.count}/{theirs.total}",
        "difference (points)": gap(ours, theirs),
        "paired p": Shown(paired_p(flags, reference), ".2g") if paired else None,
        "Fisher p": Shown(fisher_p(ours, theirs), ".2g"),
    }
