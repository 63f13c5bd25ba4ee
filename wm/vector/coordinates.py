"""What a model of plain vectors sees and predicts, given their angles and a planar frame.

The functions take NumPy or JAX arrays and return the same kind, so float64 logs stay float64.
"""

import dataclasses
import math
from typing import Any

from jaxtyping import Float

Pairs = tuple[tuple[int, int], ...]


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """Places in a state followed by an action.

    With a `frame`, the model sees points, vectors and headings from that pose, never the pose
    itself, and predicts motion in it. So what it learns in one place holds in every other.
    """

    angles: tuple[int, ...] = ()
    frame: tuple[int, ...] = ()  # x, y and yaw.
    points: Pairs = ()
    vectors: Pairs = ()
    headings: tuple[int, ...] = ()

    def features(self, state: Float[Any, "... state"], action: Float[Any, "... action"]) -> Any:
        xp = state.__array_namespace__()
        joined = xp.concat([state, action], axis=-1)
        if self == Coordinates():
            return joined
        columns = list(xp.unstack(joined, axis=-1))
        if self.frame:
            x, y, yaw = (columns[place] for place in self.frame)
            for first, second in self.points:
                columns[first], columns[second] = columns[first] - x, columns[second] - y
            for place in self.headings:
                columns[place] = columns[place] - yaw
            columns = _turned(columns, self.points + self.vectors, -yaw)
        features = []
        for place, column in enumerate(columns):
            if place not in self.frame:
                features += [xp.sin(column), xp.cos(column)] if self._is_angle(place) else [column]
        return xp.stack(features, axis=-1)

    def change(self, state: Float[Any, "... state"], after: Float[Any, "... state"]) -> Any:
        """What the model predicts: the difference, in the frame as it was before."""
        return self._rotated(state, self.wrapped(after - state), -1)

    def moved(self, state: Float[Any, "... state"], change: Float[Any, "... state"]) -> Any:
        """The inverse of `change`."""
        return self.wrapped(state + self._rotated(state, change, 1))

    def variance(self, state: Float[Any, "... state"], of_change: Float[Any, "... state"]) -> Any:
        """That of each column of the next state, for independent errors in the change."""
        if not self.frame:
            return of_change
        xp = of_change.__array_namespace__()
        columns, kept = list(xp.unstack(of_change, axis=-1)), xp.cos(state[..., self.frame[2]]) ** 2
        for first, second in self._state_pairs(len(columns)):
            a, b = columns[first], columns[second]
            columns[first], columns[second] = b + kept * (a - b), a + kept * (b - a)
        return xp.stack(columns, axis=-1)

    def wrapped(self, state: Float[Any, "... state"]) -> Any:
        """With its angles in −π..π."""
        angles = [self._is_angle(place) for place in range(state.shape[-1])]
        if not any(angles):
            return state
        xp = state.__array_namespace__()
        return xp.where(xp.asarray(angles), state - math.tau * xp.round(state / math.tau), state)

    def _rotated(self, state: Any, change: Any, sign: int) -> Any:
        if not self.frame:
            return change
        xp, pairs = change.__array_namespace__(), self._state_pairs(change.shape[-1])
        columns = _turned(
            list(xp.unstack(change, axis=-1)), pairs, sign * state[..., self.frame[2]]
        )
        return xp.stack(columns, axis=-1)

    def _state_pairs(self, size: int) -> Pairs:
        pairs = ((self.frame[0], self.frame[1]), *self.points, *self.vectors)
        return tuple(pair for pair in pairs if pair[0] < size)

    def _is_angle(self, place: int) -> bool:
        return place in (*self.angles, *self.headings, *self.frame[2:])


def _turned(columns: list[Any], pairs: Pairs, angle: Any) -> list[Any]:
    xp, columns = angle.__array_namespace__(), list(columns)
    cos, sin = xp.cos(angle), xp.sin(angle)
    for first, second in pairs:
        x, y = columns[first], columns[second]
        columns[first], columns[second] = cos * x - sin * y, sin * x + cos * y
    return columns
