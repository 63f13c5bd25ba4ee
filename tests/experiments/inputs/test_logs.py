"""Logs as people save them give the same numbers, or a message that names the place."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.inputs import log_files, logs
from experiments.inputs.log_cells import LogError

COLUMNS = logs.Columns(("x", "v"), ("u",), "run", "t")
CLEAN = """run,t,x,v,u,note
a,0,1.5,"[0.1, -2]",0.25,first
a,1,2.5,"[0.2, 1e-3]",-1,
a,2,1234.5,"[0.3, 3]",,
b,0,-4,"[0.4, 4]",0.5,
b,1,5,"[0.5, 5]",,
"""
STATES = np.array([[1.5, 0.1, -2], [2.5, 0.2, 1e-3], [1234.5, 0.3, 3], [-4, 0.4, 4], [5, 0.5, 5]])
FRAME = pd.DataFrame(
    {
        "run": list("aaabb"),
        "t": [0, 1, 2, 0, 1],
        "x": STATES[:, 0],
        "v": list(STATES[:, 1:]),
        "u": [0.25, -1, np.nan, 0.5, np.nan],
    }
)


def separated(text, separator):
    return re.sub(r",(?! )", separator, text)


EDITS = {
    "semicolons and decimal commas": lambda text: separated(text, ";").replace(".", ","),
    "capitals": lambda text: text.replace("run", "RUN", 1).replace("x", " X ", 1),
    "title": lambda text: "Pushes, 20 °C; x only\n\n" + text,
    "empty rows": lambda text: text.replace("\nb", "\n\n,,,\nb", 1) + "\n\n",
    "short rows": lambda text: re.sub(r"[,;]+\n", "\n", text),
    "crlf": lambda text: text.replace("\n", "\r\n"),
}


def read(tmp_path, content, columns=COLUMNS):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return logs.read(str(path), columns)


def assert_is_the_log(log):
    np.testing.assert_allclose(log.state, STATES[[0, 1, 3]])
    np.testing.assert_allclose(log.next_state, STATES[[1, 2, 4]])
    np.testing.assert_allclose(log.action, [[0.25], [-1], [0.5]])
    assert log.episode.tolist() == [0, 0, 1] and log.sizes == {"x": 0, "v": 2, "u": 0}


@given(
    st.sets(st.sampled_from(list(EDITS))),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_mix_of_ordinary_variations_reads_the_same(tmp_path_factory, chosen, encoding):
    text = CLEAN
    for name, edit in EDITS.items():
        text = edit(text) if name in chosen else text
    if {"semicolons and decimal commas", "empty rows"} <= chosen:
        text = text.replace(",,,", ";;;")
    assert_is_the_log(read(tmp_path_factory.mktemp("log"), text.encode(encoding)))


@pytest.mark.parametrize(
    "text", [separated(CLEAN, "\t"), CLEAN.replace(", ", " "), CLEAN.replace(", ", ",")]
)
def test_tabs_and_other_ways_to_write_a_vector(tmp_path, text):
    assert_is_the_log(read(tmp_path, text))


def test_parquet_and_npz_hold_the_same_log(tmp_path):
    FRAME.to_parquet(tmp_path / "log.parquet")
    np.savez(
        tmp_path / "log.npz", **{name: np.stack(list(column)) for name, column in FRAME.items()}
    )
    for name in ("log.parquet", "log.npz"):
        assert_is_the_log(logs.read(str(tmp_path / name), COLUMNS))


def test_a_time_column_shows_a_missing_row(tmp_path):
    for seconds, path in (
        ([0, 1, 2, 9, 10], tmp_path / "a.parquet"),
        ([0, 1, 3, 9, 10], tmp_path / "b.parquet"),
    ):
        FRAME.assign(t=pd.to_datetime(seconds, unit="s")).to_parquet(path)
    assert_is_the_log(logs.read(str(tmp_path / "a.parquet"), COLUMNS))
    with pytest.raises(LogError, match=r"row 3, column 't': .*00:03 follows .*00:01"):
        logs.read(str(path), COLUMNS)


def test_each_file_of_a_folder_or_glob_is_an_episode_in_natural_order(tmp_path):
    (tmp_path / "deep").mkdir()
    FRAME[:3].to_parquet(tmp_path / "deep/ep2.parquet")
    FRAME[3:].assign(v=FRAME["v"].map(np.ndarray.tolist)).to_csv(tmp_path / "deep/ep10.CSV")
    (tmp_path / "deep/notes.txt").write_text("Not a log.")
    for pattern in (tmp_path, tmp_path / "*/ep*"):
        assert_is_the_log(logs.read(str(pattern), logs.Columns(("x", "v"), ("u",))))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",x,", ",y,", r"row 1: no column 'x'. Its columns: run, t, y, v"),
        ("note", "x", "2 columns are named 'x'"),
        ("2.5", "high", "row 3, column 'x': 'high' is not a number"),
        ("a,1,2.5", "\na,1,", "row 4, column 'x': .* gap"),
        (",-1,", ",,", "row 3, column 'u': .* gap"),
        ("a,2", "a,3", "row 4, column 't': 3 follows 1"),
        ("b,1", "a,3", "row 6, column 'run': episode 'a' goes on after a gap"),
        ("b,1", ",1", "row 6, column 'run'"),
        ("0.3, 3", "0.3", "row 4, column 'v': .* not a vector of 2"),
        ("0.3, 3", "0.3, x", "row 4, column 'v': 'x' is not a number"),
        ("1234.5", '"1,234"', "row 4, column 'x': .* decimals or thousands"),
        ("1234.5", "1e999", "row 4, column 'x': .* too large"),
        ("first", '"5 inch', "row 2: a quotation mark"),
        ("a,2,", ",,nan,,,\na,2,", "row 4, column 'run'"),
        ("0.25", "0,25", "row 2: 7 cells under 6 column names"),
    ],
)
def test_a_fault_is_named_by_file_row_and_column(tmp_path, old, new, message):
    with pytest.raises(LogError, match=f"log.csv.*{message}"):
        read(tmp_path, CLEAN.replace(old, new, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;u\n1,234;1\n2,500;\n", "decimals or thousands"),
        ("x;u\n[0,1,0,2];1\n[0,3,0,4];\n", "may hold decimal commas"),
        ('x,u\n"[1,2, 3]",1\n"[1,2, 3]",\n', "may hold decimal commas"),
        ("x,u\n10,1\n170,\n", "radians"),
        ("x,u\n1,\n", "Too little data"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(LogError, match=message):
        read(tmp_path, text, logs.Columns(("x",), ("u",), angles=("x",)))


def test_a_log_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(log_files.MAX_BYTES + 1)
    with pytest.raises(LogError, match="the limit is"):
        logs.read(str(tmp_path), COLUMNS)
