"""A log with a hidden fault is refused by its cause, and a good log that resembles one is read."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.harness import outputs
from experiments.inputs import log_files, logs
from experiments.inputs.log_cells import LogError

STEPS = 30  # In each episode.


def spring(episodes=8, period=0.05, seed=0, steps=STEPS):
    """A forced, damped spring, let go from a random place in each episode."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        x, v = rng.uniform(-1, 1), 0.0
        for step, u in enumerate(rng.uniform(-1, 1, steps // 3).repeat(3)):
            rows.append((episode, step * period, x, v, u))
            v += period * (3 * u - 0.5 * v - 5 * x)
            x += period * v
    return pd.DataFrame(rows, columns=["take", "time", "x", "v", "u"]).round(6)


LOG = spring()
UNTIMED = LOG.drop(columns="time")
BARE = LOG[["x", "v", "u"]]
STEP = np.arange(len(LOG)) % STEPS
FIRST, LAST = STEP == 0, STEP == STEPS - 1


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Saves each table or text as a file of one folder, and reads that."""

    def save_and_read(*tables, state="x,v", episode="take", suffix="csv", **options):
        folder = tmp_path_factory.mktemp("log")
        for number, table in enumerate(tables):
            path = folder / f"part{number}.{suffix}"
            if suffix == "npz":
                np.savez(path, **{name: np.array(list(own)) for name, own in table.items()})
            elif suffix == "parquet":
                table.to_parquet(path)
            else:
                path.write_text(table if isinstance(table, str) else table.to_csv(index=False))
        columns = logs.Columns(tuple(state.split(",")), ("u",), episode, **options)
        return logs.read(str(folder), columns)

    return save_and_read


def assert_is_the_spring(log):
    np.testing.assert_allclose(log.state, LOG[["x", "v"]][~LAST])
    np.testing.assert_allclose(log.next_state, LOG[["x", "v"]][~FIRST])
    np.testing.assert_allclose(log.action, LOG[["u"]][~LAST])
    np.testing.assert_array_equal(log.episode, LOG["take"][~LAST])


def refused(message, check=""):
    return pytest.raises(LogError, match=message, check=lambda error: error.check == check)


def edited(table, row, edit):
    lines = table.to_csv(index=False).splitlines()
    lines[row - 1] = ",".join(edit(lines[row - 1].split(",")))
    return "\n".join(lines) + "\n"


# Rows of text.


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.integers(2, len(LOG) + 1),
    st.integers(0, 4),
    st.sampled_from([{}, {"volts": 11.9}, {"note": "dry"}, {"volts": 11.9, "note": ""}]),
)
def test_a_lost_cell_is_refused_by_its_row_wherever_it_is(read, row, place, trailing):
    text = edited(LOG.assign(**trailing), row, lambda cells: cells[:place] + cells[place + 1 :])
    with pytest.raises(LogError, match=f"row {row}[,:]"):
        read(text)


def test_a_cell_split_in_two_is_refused_although_the_row_ends_empty(read):
    text = edited(LOG.assign(volts=11.9, note=""), 9, lambda cells: [*cells[:2], "1", *cells[2:]])
    with refused("row 9: "):
        read(text)


@pytest.mark.parametrize(
    "table",
    [
        LOG.assign(note=np.where(STEP % 5 > 0, "dry", "")),
        LOG.assign(score=np.where(LAST, "3.5", "")),
        LOG.assign(u=LOG["u"].mask(LAST), reward=LOG["x"].mask(LAST)),
    ],
)
def test_rows_that_only_leave_off_empty_cells_are_read(read, table):
    lines = table.to_csv(index=False).splitlines()
    assert_is_the_spring(read("".join(line.rstrip(",") + "\n" for line in lines)))


@pytest.mark.parametrize("place", [0, 3, 5])
def test_ditto_marks_cannot_swallow_rows_but_a_note_may_span_lines(read, place):
    table = LOG.copy()
    table.insert(place, "note", np.where(np.isin(STEP, [7, 8]), "DITTO", "dry"))
    with pytest.raises(LogError, match="row 9: a quotation mark"):
        read(table.to_csv(index=False).replace("DITTO", '"'))
    assert_is_the_spring(read(table.replace("DITTO", "wet, cold,\nand 3 m away, at noon")))


@pytest.mark.parametrize("order", [["take", "u", "x", "v"], ["take", "x", "v", "u"]])
def test_a_last_line_is_refused_if_cut_and_read_if_whole(read, order):
    whole = LOG[order].to_csv(index=False).rstrip()
    assert_is_the_spring(read(whole))
    last_v = str(LOG["v"].iloc[-1])
    for lost in range(4, len(whole.rpartition("\n")[2])):
        if order[-1] == "u" and whole[:-lost].split(",")[-2:] in ([last_v, ""], [last_v, "0"]):
            assert_is_the_spring(read(whole[:-lost]))  # A last action may be empty, or zero.
            continue
        with pytest.raises(LogError, match=f"row {len(LOG) + 1}[,:]"):
            read(whole[:-lost])


def test_a_vector_may_span_lines(read):
    vectors = [f"[{x},\n {v}]" for x, v in zip(LOG["x"], LOG["v"], strict=True)]
    assert_is_the_spring(read(LOG.assign(both=vectors), state="both"))


@pytest.mark.parametrize(
    "text",
    [
        "x;u\n998;1\n999;2\n1.001;3\n",
        "x;u\n999;0.5\n1.000;0.25\n",
        "x;u\n999;0,5\n1,000;0,25\n",
        "x\tu\n-999\t1\n-12.345\t2\n",
    ],
)
def test_a_thousands_mark_beside_whole_numbers_is_refused(read, text):
    with refused(r"row \d, column 'x': .* thousands"):
        read(text, state="x", episode="")


def test_three_decimals_alone_are_decimals(read):
    for text in ("x;u\n1.000;1\n2.125;2\n", "x;u\n1;0.5\n2.125;2\n"):
        assert read(text, state="x", episode="").next_state.item() == 2.125


# Time.

NOON = pd.Timestamp("2025-03-01 12:00") + pd.to_timedelta(LOG["time"], "s")
CLOCKS = {
    "t": LOG["time"],
    "T": LOG["time"],
    "Time (s)": LOG["time"],
    "header.stamp": LOG["time"] + 1.7e9,
    "TimeUS": (1e6 * LOG["time"]).round().astype(int),
    "time_ms": (1e3 * LOG["time"]).round().astype(int),
    "sec": LOG["time"],
    "step": STEP,
    "frame_index": STEP,
    "recorded_at": NOON,
    "timestamp": NOON.dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    "clock": NOON.dt.strftime("%H:%M:%S.%f"),
}
DISORDERS = {
    "oldest first": lambda table: table[::-1],
    "gap": lambda table: table.drop(index=70),
    "repeated": lambda table: table.loc[sorted([*table.index, 70])],
    "out of order": lambda table: table.sample(frac=1, random_state=0).sort_values("take"),
}


@pytest.mark.parametrize("title", CLOCKS)
def test_order_is_checked_by_a_clock_that_is_not_named(read, title):
    table = UNTIMED.assign(**{title: CLOCKS[title]})
    for suffix in ("csv", "parquet"):
        log = read(table, suffix=suffix)
        assert_is_the_spring(log)
        expected = [0, 1] if title in ("step", "frame_index") else [0.05, 0]
        np.testing.assert_allclose(log.periods, expected, rtol=1e-4)
    for disorder in DISORDERS.values():
        with pytest.raises(LogError) as caught:
            read(disorder(table))
        assert f"column {title!r}" in str(caught.value) and caught.value.check == "time"


@pytest.mark.parametrize("cause", ["oldest first", "gap", "repeated"])
def test_the_cause_of_a_disorder_is_named_and_the_check_can_be_skipped(read, cause):
    with refused(cause, "time"):
        read(DISORDERS[cause](LOG), suffix="npz")
    assert not read(DISORDERS[cause](LOG), skip_checks=("time",)).periods.any()


def test_a_named_count_does_not_hide_a_gap_in_time(read):
    with refused("row 72, column 'time'", "time"):
        read(LOG.drop(index=70).assign(n=range(len(LOG) - 1)), step="n")


def test_seconds_and_nanoseconds_are_one_clock(read):
    table = UNTIMED.assign(sec=LOG["time"] // 1, nanosec=(LOG["time"] % 1 * 1e9).round())
    assert read(table).periods[0] == pytest.approx(0.05)


def test_two_rates_are_both_named_among_files_or_episodes(read):
    slow = spring(period=0.0625).assign(take=LOG["take"] + 8)
    for tables in ([LOG, slow], [pd.concat([LOG, spring(period=0.01).assign(take=slow["take"])])]):
        with refused(r"(?=.*\(20 Hz)(?=.*\((16|100) Hz)", "rate"):
            read(*tables)
        assert read(*tables, skip_checks=("rate",)).episode[-1] == 15
    in_ms = LOG.assign(time=1000 * LOG["time"]).rename(columns={"time": "time [ms]"})
    assert read(LOG, in_ms).periods[0] == pytest.approx(0.05)


NOISE = np.random.default_rng(0).uniform(-1, 1, len(LOG))
NO_FAULT = {
    "jitter": {"time": LOG["time"] + 0.015 * NOISE},
    "one late stamp": {"time": LOG["time"] + 0.04 * (STEP == 9)},
    "rounding": {"time": (STEP / 60).round(2)},
    "whole seconds": {"time": (LOG["time"] + 0.3) // 1},
    "the episode's date": {"time": "2025-03-01 12:00"},
    "a duration": {"solve_time": 0.01 + 0.005 * NOISE},
    "a countdown": {"time_left": 2 - LOG["time"]},
    "a temperature": {"T": (21 + NOISE.cumsum() / 20).round(1)},
    "a torque": {"t": NOISE},
    "a step input": {"step": (STEP // 5) % 2},
    "an encoder": {"ticks": (50 * (NOISE + 1) ** 3).astype(int).cumsum()},
    "a simulation's wall time": {"step": STEP, "wall_time": np.exp(2 * NOISE).cumsum()},
    "a frame's name": {"frame_id": "map"},
}


@pytest.mark.parametrize("name", NO_FAULT)
def test_what_only_resembles_a_faulty_clock_is_read(read, name):
    assert_is_the_spring(read(UNTIMED.assign(**NO_FAULT[name])))


# Episodes.


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
@pytest.mark.parametrize(
    "markers",
    [
        {"episode_index": LOG["take"], "frame_index": STEP, "next.done": STEP > STEPS - 3},
        {"Trial": LOG["take"]},
        {"terminals": LAST & (LOG["take"] % 2 == 0), "timeouts": LAST & (LOG["take"] % 2 == 1)},
        {"terminated": False, "truncated": LAST.astype(float)},
        {"next.done": LAST.astype(int), "time": LOG["time"]},
        {"is_first": FIRST},
        {"trial": 1, "done": LAST | (LOG.index > len(LOG) - 4), "start": STEP > 2},
        {"is_first": FIRST, "is_last": LAST, "is_terminal": False},
    ],
)
def test_episodes_are_found_by_labels_or_flags(read, markers, suffix):
    table = BARE.assign(**markers)
    log = read(table[: 3 * STEPS], table[3 * STEPS :], episode="", suffix=suffix)
    assert_is_the_spring(log)
    assert "told apart by" in log.notes[0]


@pytest.mark.parametrize(
    ("table", "state", "check"),
    [
        (LOG.drop(columns="take"), "x,v", "time"),
        (BARE, "x,v", "resets"),
        (BARE, "x", "resets"),
        (BARE.assign(x=BARE["x"] + 5e6), "x,v", "resets"),
        (BARE.assign(done=FIRST), "x,v", "resets"),
        (BARE.assign(terminals=LAST & (LOG["take"] == 2)), "x,v", "resets"),
    ],
)
def test_a_reset_that_nothing_marks_is_refused_by_its_row(read, table, state, check):
    rows = "|".join(map(str, 2 + np.flatnonzero(FIRST)))
    with refused(f"row ({rows}), .*data.episode", check):
        read(table, state=state, episode="")
    read(table, state=state, episode="", skip_checks=("time", "resets"))


def test_short_episodes_that_restart_from_one_place_are_seen(read):
    rng = np.random.default_rng(0)
    speed = rng.normal(size=(30, 6, 2)).cumsum(1) + 2 * np.arange(6)[:, None]
    states = np.concatenate([speed.cumsum(1), speed], -1)
    states = (states - states[:, :1]).reshape(-1, 4)
    with refused("row 8, .*reset", "resets"):
        read(pd.DataFrame(states, columns=list("abcd")).assign(u=0), state="a,b,c,d", episode="")


def long_recording(kind, seed):
    """One unbroken episode, whose state has sudden changes that are no resets."""
    rng = np.random.default_rng(seed)
    table = spring(1, seed=seed, steps=600).drop(columns="take")
    if kind == "bounces":
        x, v, rows = 1.0, 0.0, []
        for u in np.sign(table["u"]):
            rows.append((x, v, u))
            v += 0.02 * (6 * u - 9.8)
            x += 0.02 * v
            x, v = (0.0, -0.95 * v + 0.2) if x < 0 else (x, v)
        return pd.DataFrame(rows, columns=["x", "v", "u"])
    if kind == "servo":
        goal = rng.uniform(-1, 1, 12).repeat(50)
        reached = np.roll(goal, 1) + 0.002 * rng.normal(size=(2, 600))
        return table.assign(u=goal, x=reached[0], v=2 * reached[1])
    return table.assign(
        **{
            "noise": {"x": table["x"] + 0.05 * rng.normal(size=600)},
            "spikes": {"x": table["x"] + 3 * (np.arange(600) % 97 == 50)},
            "gears": {"v": rng.permutation(np.arange(20) % 7).repeat(30)},
            "a ramp": {"v": np.arange(600) / 10},
            "a quantised sensor": {"x": table["x"].round(1)},
            "pure noise": {"x": rng.uniform(-np.pi, np.pi, 600), "v": rng.normal(size=600)},
        }[kind]
    )


KINDS = "bounces,servo,noise,spikes,gears,a ramp,a quantised sensor,pure noise".split(",")


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.sampled_from(KINDS), st.integers(0, 1000))
def test_sudden_changes_in_a_good_log_are_neither_resets_nor_wraps(read, kind, seed):
    assert len(read(long_recording(kind, seed), episode="").episode) == 599


# Angles.


def wrapped(angle, low, turn):
    return (angle - low) % turn + low


@pytest.mark.parametrize(
    "degrees",
    [
        45 + 20 * LOG["x"],
        30 * LOG["x"],
        5 * LOG["x"],
        wrapped(20 * LOG["x"], 0, 360),
        LOG["x"] - 90,
    ],
)
def test_degrees_are_not_taken_for_radians(read, degrees):
    with refused("column 'x': .*degrees", "angles"):
        read(LOG.assign(x=degrees), angles=("x",))
    assert not read(LOG.assign(x=degrees), angles=("x",), skip_checks=("angles",)).notes


def test_radians_may_be_small_wrapped_or_count_their_turns(read):
    for x in (LOG["x"] / 50, wrapped(5 * LOG["x"], -np.pi, 2 * np.pi), 5 * LOG["x"] % (2 * np.pi)):
        assert not read(LOG.assign(x=x), angles=("x",)).notes
    x, v, rows = 50.0, 9.0, []
    for take, u in zip(LOG["take"], LOG["u"], strict=True):
        rows.append((take, x, v, u))
        v += 0.05 * (u - 9 * np.sin(x))
        x += 0.05 * v
    assert not read(pd.DataFrame(rows, columns=["take", "x", "v", "u"]), angles=("x",)).notes
    speed = 20 + NOISE
    wheel = LOG.assign(v=speed, x=pd.Series(0.05 * speed).groupby(LOG["take"]).cumsum())
    assert "read as radians" in read(wheel, angles=("x",)).notes[0]


@pytest.mark.parametrize(
    ("low", "turn"), [(-np.pi, 2 * np.pi), (0, 2 * np.pi), (-180, 360), (0, 360), (0, 4096)]
)
@pytest.mark.parametrize("turns", [0.8 * LOG["x"], 0.4 * STEP + LOG["x"]])
def test_an_angle_that_wraps_must_be_declared(read, low, turn, turns):
    with refused("column 'x': .*data.angles", "angles"):
        read(LOG.assign(x=wrapped(turn * turns, low, turn)))


@pytest.mark.parametrize("state", ["x,qx,qy,qz,qw", "qw,qx,qy,qz", "qx,x,qy,qz,v,qw", "v,pose"])
def test_a_quaternion_may_turn_but_not_flip(read, state):
    half = 2 * LOG["x"].to_numpy()[:, None]
    smooth = np.hstack([np.cos(half), np.sin(half) * [0.6, 0, 0.8]])

    def table(quaternions):
        columns = dict(zip(["qw", "qx", "qy", "qz"], quaternions.T, strict=True))
        return LOG.assign(pose=np.column_stack([LOG["x"], quaternions]).tolist(), **columns)

    read(table(smooth), state=state)
    with refused("row 42, .*quaternion flips its sign", "angles"):
        read(table(smooth * np.where(LOG.index >= 40, -1, 1)[:, None]), state=state)


# Finding the files.


def test_what_a_command_wrote_is_not_a_log(tmp_path):
    logs_of_the_user = ["a.csv", "data/b.npz", "run/c.csv", "scores/d.csv", "theirs/results.csv"]
    written = "run/data/00000.npz run/eval/val/predictions.csv scores/predictions.csv"
    written += " scores/tables/cem.csv scores/tables/cem.md scores/tables/cem.tex"
    for name in [*logs_of_the_user, *written.split()]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name in ("run/config.json", "scores/summary.json"):
        (tmp_path / name).write_text(json.dumps({"source_hash": "0"}))
    for name in ("config.json", "theirs/summary.json"):
        (tmp_path / name).write_text(json.dumps({"robot": "cart"}))
    for pattern in (tmp_path, tmp_path / "**/*"):
        assert log_files.find(str(pattern)) == [tmp_path / name for name in logs_of_the_user]


def test_a_log_beside_results_is_read_whatever_its_name(tmp_path):
    (tmp_path / "episodes.csv").touch()
    with outputs.Folder(tmp_path).replacing() as folder:
        (folder / "predictions.csv").touch()
        (folder / "summary.json").write_text(json.dumps({"source_hash": "0"}))
    assert log_files.find(str(tmp_path)) == [tmp_path / "episodes.csv"]


@pytest.mark.parametrize("inner", ["episode", "done"])
def test_episodes_within_a_trial_are_told_apart(tmp_path, inner):
    row = np.arange(120)
    log = pd.DataFrame({"trial": row // 40, "x": np.sin(row % 10 / 5) + row // 10, "u": row % 3})
    log[inner] = row // 10 % 4 if inner == "episode" else row % 10 == 9
    log.to_csv(tmp_path / "log.csv", index=False)
    read = logs.read(str(tmp_path / "log.csv"), logs.Columns(("x",), ("u",)))
    assert np.bincount(read.episode).tolist() == [9] * 12
