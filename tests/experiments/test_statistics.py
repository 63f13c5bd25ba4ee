import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.harness import statistics
from experiments.harness.statistics import Rate


def of_ten(count):
    return Rate.of([i < count for i in range(10)])


@pytest.mark.parametrize(("count", "low", "high"), [(6, 0.31, 0.83), (3, 0.11, 0.60)])
def test_wilson_intervals_match_the_published_ones(count, low, high):
    assert (round(of_ten(count).low, 2), round(of_ten(count).high, 2)) == (low, high)


def test_fishers_test_matches_the_published_one():
    p = statistics.fisher_p(of_ten(10), of_ten(5))
    assert round(p, 2) == 0.03
    assert p == pytest.approx(2 * math.comb(10, 5) / math.comb(20, 5))


def test_a_rate_prints_its_count_and_interval():
    assert str(of_ten(6)) == "60.0% (6/10; 31.3–83.2)"
    assert str(Rate.of([])) == "–"


@given(*[st.integers(0, 12)] * 3, st.randoms())
def test_the_paired_test_tosses_a_coin_for_each_scene_that_differs(wins, losses, ties, random):
    first = pd.Series([1] * wins + [0] * losses + [1] * ties + [1])  # The last has no partner.
    second = pd.Series([0] * wins + [1] * losses + [1] * ties, dtype=int)
    second = second.loc[random.sample(list(second.index), len(second))]
    tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    expected = min(1, 2 * tail / 2 ** (wins + losses))
    assert statistics.paired_p(first, second) == pytest.approx(expected)
