"""What a column's title says of it: a time, a count of steps, an episode, or a flag."""

import re

_STAMPS = set("time times timestamp timestamps stamp datetime zeit temps tiempo".split())
_SHORT_TIMES = set("t ts clock elapsed date epoch unix utc".split())
_SECONDS_IN = {
    word: seconds
    for seconds, listed in (
        (1.0, "s sec secs second seconds"),
        (1e-3, "ms msec millis millisecond milliseconds"),
        (1e-6, "us μs usec micros microsecond microseconds"),
        (1e-9, "ns nsec nsecs nanos nanosec nanosecond nanoseconds"),
    )
    for word in listed.split()
}
_COUNTS = set("step steps timestep timesteps frame tick ticks sample seq index idx counter".split())
_NUMBERING = set("index idx id ids i n no nr num number count".split())
_QUALIFIERS = _NUMBERING | set("sim env global episode header time".split())
_DURATIONS = set("left remaining to until delta diff dt duration".split())
_EPISODES = set("episode episodes ep trial traj trajectory rollout".split())
_STARTS = set("first start starts init".split())
_ENDS = set(
    "done dones terminal terminals terminated termination terminations truncated truncation"
    " truncations timeout timeouts last end ends".split()
)
_FLAG_QUALIFIERS = set("is next episode ep flag info infos time limit timelimit step".split())


def words(title: str) -> set[str]:
    """Both "TimeUS" and "time (us)" give time and us."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return set(re.findall(r"[^\W_]+", spaced.casefold()))


def is_stamp(title: str) -> bool:
    """Whether it says time in full, where "t" could also be a temperature."""
    own = words(title)
    stamped = any(word in _STAMPS or word.endswith(("time", "stamp")) for word in own)
    return stamped and not own & _DURATIONS and not is_end_flag(title)


def is_time(title: str) -> bool:
    own = words(title) - _QUALIFIERS
    return is_stamp(title) or (bool(own - {"s"}) and own <= _SHORT_TIMES | _SECONDS_IN.keys())


def seconds_per_unit(title: str) -> float | None:
    return min((_SECONDS_IN[word] for word in words(title) & _SECONDS_IN.keys()), default=None)


def is_count(title: str) -> bool:
    return _says(title, _COUNTS, _QUALIFIERS) and not is_episode(title)


def is_episode(title: str) -> bool:
    return _says(title, _EPISODES, _NUMBERING | {"name"})


def is_start_flag(title: str) -> bool:
    return _says(title, _STARTS, _FLAG_QUALIFIERS)


def is_end_flag(title: str) -> bool:
    return _says(title, _ENDS, _FLAG_QUALIFIERS)


def is_marker(title: str) -> bool:
    """Whether the column may tell of time or of episodes, and so is read without being named."""
    return any(test(title) for test in (is_time, is_count, is_episode, is_start_flag, is_end_flag))


def _says(title: str, wanted: set[str], allowed: set[str]) -> bool:
    own = words(title)
    return bool(own & wanted) and own <= wanted | allowed
