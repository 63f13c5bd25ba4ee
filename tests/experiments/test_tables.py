import csv
import io

from experiments.harness import report
from experiments.harness.tables import Table

HOSTILE = r"=1+1 <b>&|\input{x}_$"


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
