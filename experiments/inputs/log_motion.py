"""Steps in a log that are not motion: wrapped angles, flipped quaternions and resets."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable

import numpy as np

from experiments.inputs import log_titles
from experiments.inputs.log_cells import LogError

_MOST_FITTED_ROWS = 5000
_TURNS = (math.tau, 360)
_OTHER_TURNS = (1, 2, math.pi, 180, *(2**bits for bits in range(8, 17)))  # Phases and encoders.
_LEAST_LEVELS = 12  # A column with fewer values is a mode or a gear, and no angle.
_JUMP = 10  # In usual differences between one step and the next.
_LEAST_STEPS = 30  # With fewer, nothing is usual.


@dataclasses.dataclass(frozen=True)
class Steps:
    """A log's transitions, and how to refuse one."""

    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    episode: np.ndarray
    names: list[str]  # Of each number in the state, then in the action.
    angles: list[int]  # Places among those names.
    error: Callable[[int, str, str, str], LogError]  # From a step, column, problem and check.

    @functools.cached_property
    def change(self) -> np.ndarray:
        change = self.next_state - self.state
        own = [place for place in self.angles if place < change.shape[1]]
        change[:, own] = _wrapped(change[:, own], math.tau)
        return change

    @functools.cached_property
    def sample(self) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(len(self.episode))
        return np.sort(rows[:_MOST_FITTED_ROWS])

    @functools.cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The step before each and the one after. At an episode's ends, the other stands in."""
        rows, joined = np.arange(len(self.episode)), np.diff(self.episode) == 0
        before, after = rows - np.append(False, joined), rows + np.append(joined, False)
        return np.where(before < rows, before, after), np.where(after > rows, after, before)


def check_radians(steps: Steps) -> list[str]:
    """Refuses a declared angle that is in degrees. Returns a note on each that might be."""
    notes, size = [], steps.state.shape[1]
    fix = "Give angles in radians, or do not declare this one as an angle"
    for place in steps.angles:
        name, words = steps.names[place], log_titles.words(steps.names[place])
        if place < size:
            values, after = steps.state[:, place], steps.next_state[:, place]
        else:
            values = steps.action[:, place - size]
            after = values[steps.neighbours[1]]
        if words & {"deg", "degree", "degrees"} or "°" in name:
            raise steps.error(0, name, f"its title says degrees. {fix}", "angles")
        if (leaps := np.abs(after - values) > 1.01 * math.tau).any():
            problem = f"this angle changes by more than 2π in a step, as degrees would. {fix}"
            raise steps.error(int(leaps.argmax()), name, problem, "angles")
        low, high = after.min(), after.max()
        if _within_a_turn(low, high, math.tau) or words & {"rad", "radian", "radians"}:
            continue
        in_radians, in_degrees = (
            _unexplained(steps, place, unit * values) for unit in (1, math.pi / 180)
        )
        if (in_radians < in_degrees / 2).any():
            continue
        # An angle that counts its turns starts within the first, or soon passes 360.
        starts = values[np.diff(steps.episode, prepend=-1) > 0]
        turning = np.median(np.abs(starts)) < math.tau or max(-low, high) > 1.01 * 360
        span = f"runs from {low:.4g} to {high:.4g}"
        if (in_degrees < in_radians / 4).any() or not turning:
            problem = f"this angle {span}, and looks like degrees. {fix}"
            raise steps.error(int(np.abs(after).argmax()), name, problem, "angles")
        notes.append(f"The angle {name!r} {span}. It is read as radians, not degrees.")
    return notes


def check_wraps(steps: Steps) -> None:
    """Refuses a column that is smooth only once whole turns are taken out of its steps."""
    for place in sorted(set(range(steps.state.shape[1])) - set(steps.angles)):
        values, change = steps.next_state[:, place], steps.change[:, place]
        low, high = (pick([values, steps.state[:, place]]) for pick in (np.min, np.max))
        for turn in (*_TURNS, *_OTHER_TURNS):
            if not 0.75 * turn < high - low < 1.01 * turn:
                continue
            if not (leaps := np.abs(change) > turn / 2).any() or leaps.mean() > 0.5:
                continue
            if len(np.unique(values[steps.sample])) < _LEAST_LEVELS:
                continue
            # A switch also leaps across its range, but is never in the middle of it.
            passes_through = (np.abs(values - (low + high) / 2) < turn / 4).mean() > 0.1
            if turn not in _TURNS and not (passes_through and _within_a_turn(low, high, turn)):
                continue
            if _is_smooth_if_wrapped(change, change[steps.neighbours[0]], leaps, turn):
                row, name = int(leaps.argmax()), steps.names[place]
                fix = "Name it" if turn == math.tau else "Convert it to radians, and name it"
                problem = (
                    f"{values[row]:.4g} follows {steps.state[row, place]:.4g}, as an angle that"
                    f" wraps around would. {fix} in data.angles"
                )
                raise steps.error(row, name, problem, "angles")


def check_quaternions(steps: Steps) -> None:
    """Refuses a change of sign in four neighbouring columns of unit norm, or in those named q."""
    size = steps.state.shape[1]
    groups = [list(range(first, first + 4)) for first in range(size - 3)]
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(steps.names[:size]):
        if re.search(r"(?i)q|orient|rot", name):
            alike.setdefault(re.sub(r"(?i)[wxyz\d](?=\W*$)", "", name), []).append(place)
    for group in groups + [own for own in alike.values() if 2 <= len(own) <= 4]:
        norms = np.linalg.norm(steps.state[steps.sample[:, None], group], axis=1)
        if (np.abs(norms - 1) < 0.02).mean() > 0.95:
            flips = (steps.state[:, group] * steps.next_state[:, group]).sum(1) < -0.5
            if flips.any():
                problem = (
                    "this quaternion flips its sign, which is no motion. Negate each one whose"
                    " dot product with the one before is negative"
                )
                names = ", ".join(steps.names[place] for place in group)
                raise steps.error(int(flips.argmax()), names, problem, "angles")


def check_resets(steps: Steps) -> None:
    """Refuses a lone jump of a position that its velocity does not explain.

    An impact makes only velocities jump. If the state has none, most of its columns must jump.
    Smaller jumps count if they keep landing where the log began.
    """
    moving = np.flatnonzero((steps.change != 0).mean(0) > 0.25)
    if len(steps.episode) < _LEAST_STEPS or not len(moving):
        return
    jumps = {place: _jumps(steps, place) for place in moving.tolist()}
    foreseen = _foreseen(steps)
    if velocities := _velocities(steps, moving):
        jumps = {place: jumps[place] for place in velocities}
        for place, (velocity, period) in velocities.items():
            fastest = np.maximum(*np.abs([steps.state[:, velocity], steps.next_state[:, velocity]]))
            jumps[place] &= np.abs(steps.change[:, place]) > 2 * period * fastest
        resets = np.any(list(jumps.values()), 0)
    else:
        jumps = {place: own & ~foreseen[:, place] for place, own in jumps.items()}
        resets = np.mean(list(jumps.values()), 0) > 0.5
    resets |= _returns_to_the_start(steps, moving) & ~foreseen[:, moving].all(1)
    if resets.any():
        row = int(resets.argmax())
        place = next((place for place, own in jumps.items() if own[row]), int(moving[0]))
        problem = (
            f"{steps.next_state[row, place]:.9g} follows {steps.state[row, place]:.9g}, which"
            " looks like a reset. Name the episodes' column with data.episode"
        )
        raise steps.error(row, steps.names[place], problem, "resets")


def _is_smooth_if_wrapped(
    change: np.ndarray, before: np.ndarray, leaps: np.ndarray, turn: float
) -> bool:
    """Whether the leaps, less a turn, are as near to zero or to the step before as others are."""
    surprise = min(
        (np.abs(_wrapped(each, turn)) for each in (change, change - before)), key=np.mean
    )
    usual = 3 * np.quantile(surprise[~leaps], 0.95) + turn / 1000
    rough = (surprise > turn / 4).sum() > leaps.sum() / 4
    return bool(not rough and np.median(surprise[leaps]) < min(usual, turn / 8))


def _returns_to_the_start(steps: Steps, moving: np.ndarray) -> np.ndarray:
    """The lone large steps of most columns, if most of those land on the log's first state."""
    spread, (before, after) = _spread(steps.state)[moving], steps.neighbours
    sizes = np.abs(steps.change[:, moving]) / spread
    length = np.linalg.norm(sizes, axis=1)
    rows = np.flatnonzero(length > 2 * np.maximum(length[before], length[after]))
    rows = rows[(sizes[rows] > 2 * sizes[after[rows]]).mean(1) > 0.5]
    offsets = (steps.next_state[rows] - steps.state[0])[:, moving] / spread
    home = rows[np.linalg.norm(offsets, axis=1) < length[rows] / 4]
    return np.isin(np.arange(len(length)), home if len(home) > max(2, len(rows) / 2) else [])


def _jumps(steps: Steps, place: int) -> np.ndarray:
    """The steps far beyond both of their neighbours. A spike, which comes back, is not one."""
    change, (before, after) = steps.change[:, place], steps.neighbours
    low, high = np.minimum(change[before], change[after]), np.maximum(change[before], change[after])
    excess = np.abs(change - np.clip(change, low, high))
    bends = np.abs(change - change[before])
    usual = np.quantile(bends[bends > 0], 0.7) if bends.any() else 0
    least = max(_JUMP * usual, np.std(steps.state[:, place]) / 4)
    return (excess > least) & (np.abs(change) > 3 * np.maximum(-low, high))


def _velocities(steps: Steps, moving: np.ndarray) -> dict[int, tuple[int, float]]:
    """For each position, the column that is its velocity, and the period that relates the two."""
    rows = np.ix_(steps.sample, moving)
    before, after = (steps.change[np.ix_(own[steps.sample], moving)] for own in steps.neighbours)
    change = np.median([before, steps.change[rows], after], axis=0)  # Free of the jumps.
    middle = (steps.state[rows] + steps.next_state[rows]) / 2
    correlation = _standardised(change).T @ _standardised(middle) / len(change)
    np.fill_diagonal(correlation, 0)
    best = {own: int(row.argmax()) for own, row in enumerate(correlation) if row.max() > 0.85}
    return {
        int(moving[own]): (int(moving[other]), change[:, own].std() / middle[:, other].std())
        for own, other in best.items()
        if not any(
            rate == own and (third != other or correlation[third, own] > correlation[own, other])
            for third, rate in best.items()
        )
    }


def _foreseen(steps: Steps) -> np.ndarray:
    """The changes that a linear model mostly explains, as when a servo is told to move."""
    features = _standardised(np.hstack([steps.state, steps.action]))
    change = steps.change - steps.change.mean(0)
    weights = np.linalg.lstsq(features[steps.sample], change[steps.sample])[0]
    return np.abs(change - features @ weights) < np.abs(change) / 3


def _unexplained(steps: Steps, place: int, angle: np.ndarray) -> np.ndarray:
    """Each column's squared error, fitted from the others times the angle's sine and cosine."""
    rows = steps.sample
    others = np.delete(np.hstack([steps.state[rows], steps.action[rows]]), place, 1)
    others = np.column_stack([np.ones(len(rows)), _standardised(others)])
    waves = _standardised(np.column_stack([np.sin(angle[rows]), np.cos(angle[rows])]))
    features = np.hstack([others, waves[:, :1] * others, waves[:, 1:] * others])
    targets = _standardised((steps.next_state - steps.state)[rows])
    if len(rows) < 3 * features.shape[1]:
        return np.ones(1)
    errors = targets - features @ np.linalg.lstsq(features, targets)[0]
    return np.mean(errors**2, 0) + 1e-3  # What either fits all but exactly is no evidence.


def _within_a_turn(low: float, high: float, turn: float) -> bool:
    """In 0..turn, or in as much around zero."""
    return max(-low, high) < 0.51 * turn or (low > -0.01 * turn and high < 1.01 * turn)


def _wrapped(values: np.ndarray, turn: float) -> np.ndarray:
    return values - turn * np.round(values / turn)


def _standardised(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(0)) / _spread(columns)


def _spread(columns: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(columns, axis=0) > 0, columns.std(0), 1)
