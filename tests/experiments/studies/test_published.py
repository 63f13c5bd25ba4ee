"""docs/results.md, against the rows that are committed beside it."""

import re

import pytest

from experiments import systems
from experiments.harness.studies import publish, spec
from experiments.harness.studies.results import Results


@pytest.mark.parametrize(
    "robot", ["drone", "floor", "push", "push_paper", "wind", "relations", "outside", "memory"]
)
def test_the_published_tables_are_rebuilt_from_their_rows(request, tmp_path, robot):
    docs = request.config.rootpath / "docs"
    study = spec.load(f"tables/{robot}", {}, systems.schema)
    results = Results.load(docs / "results" / robot)
    assert results.origin["settings"] == study.settings
    assert study.settings["eval.split"] == "test" and not study.settings["quick"]
    publish.publish(study, results, systems.load, tmp_path)

    page = (docs / "results.md").read_text()
    shown = dict(re.findall(rf"<!-- {robot}: (\S+) -->\n((?:\|.*\n)+)", page))
    assert {table.name for table in study.tables} <= shown.keys()
    assert shown == {name: (tmp_path / "tables" / f"{name}.md").read_text() for name in shown}
