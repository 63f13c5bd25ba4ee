import csv
import io

import pytest

from experiments.harness import report
from experiments.harness.statistics import Rate
from experiments.harness.tables import Table

HOSTILE = r"=1+1 <b>&|\input{x}_$"


@pytest.mark.parametrize(("count", "low", "high"), [(6, 0.31, 0.83), (3, 0.11, 0.60)])
def test_wilson_intervals_match_the_published_ones(count, low, high):
    rate = Rate.of([i < count for i in range(10)])
    assert (round(rate.low, 2), round(rate.high, 2)) == (low, high)


def test_a_rate_prints_its_count_and_interval():
    assert str(Rate.of([1] * 6 + [0] * 4)) == "60.0% (6/10; 31.3–83.2)"
    assert str(Rate.of([])) == "–"


def test_text_stays_text_in_every_format(tmp_path):
    table = Table([{"name": HOSTILE, "return": -1.5}])
    assert list(csv.reader(io.StringIO(table.csv())))[1] == [f"'{HOSTILE}", "-1.5"]
    assert r"\<b\>\&\|" in table.markdown()
    assert r"\textbackslash{}input\{x\}\_\$" in table.latex()
    report.write(
        tmp_path, HOSTILE, HOSTILE, [report.Section("s", HOSTILE, HOSTILE, table)], {"a": HOSTILE}
    )
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page and page.count("&lt;b&gt;") == 7
