"""How well a model predicts a log: open loop beside two baselines, and its intervals."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy

from wm.vector import sequences
from wm.vector.coordinates import Coordinates
from wm.vector_dynamics import Forecast, VectorDynamics

MODEL, STILL, LINEAR = "ensemble", "nothing changes", "linear model"
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
CALIBRATED_LEVEL = 0.9
MOST_STARTS, _MOST_CALIBRATED = 4096, 50_000


@dataclasses.dataclass(frozen=True)
class Scorer:
    """Each row is predicted by the members, and the linear model, that never saw its fold.

    A model with memory is given as many of the episode's last steps as it was trained on.
    """

    model: VectorDynamics
    log: sequences.Transitions
    names: list[str]
    folds: int  # 1 for a log that was not trained on.
    trained_linear: dict[str, Any]  # For such a log.
    # Calls a function on a tuple of arrays, a chunk of rows at a time, under a label if any.
    map_rows: Callable[[str, Callable[[Any], Any], tuple[np.ndarray, ...]], Any]

    @functools.cached_property
    def forecast(self) -> Forecast:
        rows = np.arange(len(self.log["state"]))
        return self.map_rows(
            "predicting", lambda part: self.model.predict(*self._inputs(*part)), (rows,)
        )

    def calibration(self) -> np.ndarray:
        """The factor that makes each column's interval hold 90% of the changes."""
        rows = np.random.default_rng(0).permutation(len(self.log["state"]))[:_MOST_CALIBRATED]
        mean, variance, *_ = self.map_rows(
            "calibrating", lambda part: self.model.forecast_change(*self._inputs(*part)), (rows,)
        )
        true = self._coordinates.change(self.log["state"][rows], self.log["next_state"][rows])
        deviations = np.abs(true - mean) / np.sqrt(np.where(variance > 0, variance, np.inf))
        nominal = scipy.stats.norm.ppf(0.5 + CALIBRATED_LEVEL / 2)
        return (np.quantile(deviations, CALIBRATED_LEVEL, axis=0) / nominal).astype(np.float32)

    def predictions(self) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for name, mean, std in zip(
            self.names, self.forecast.state.T, self.forecast.std.T, strict=True
        ):
            columns |= {name: mean, f"{name}_std": std}
        return pd.DataFrame(columns)

    def one_step(self) -> pd.DataFrame:
        """The mean absolute error of each column over all rows, by predictor."""
        state, rows = self.log["state"], np.arange(len(self.log["state"]))
        predicted = {MODEL: self.forecast.state, STILL: state, LINEAR: self._linear(state, rows)}
        errors = [self._error(each, rows).mean(0) for each in predicted.values()]
        return pd.DataFrame(errors, list(predicted), self.names)

    def open_loop(self, horizon: int) -> pd.DataFrame:
        """The mean absolute error of each column, by predictor and steps ahead."""
        episode, errors = self.log["episode"], {}
        starts = np.sort(np.random.default_rng(0).permutation(len(episode))[:MOST_STARTS])
        left = np.searchsorted(episode, episode[starts], "right") - starts
        horizon = min(horizon, int(left.max()))
        predictors: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
            MODEL: self._ensemble,
            STILL: lambda path, rows: path[:, -1],
            LINEAR: lambda path, rows: self._linear(path[:, -1], rows),
        }
        for name, predict in predictors.items():
            rows, remaining = starts, left
            path = self.log["state"][self._window(starts)[0]]  # The states that it has seen.
            for ahead in range(1, horizon + 1):
                state = predict(path, rows)
                errors[name, ahead] = self._error(state, rows).mean(0)
                path, going = np.concatenate([path[:, 1:], state[:, None]], 1), remaining > ahead
                path, rows, remaining = path[going], rows[going] + 1, remaining[going]
        index = pd.MultiIndex.from_tuples(errors, names=["predictor", "steps ahead"])
        return pd.DataFrame(list(errors.values()), index, self.names)

    def covered(self, level: float) -> pd.DataFrame:
        """Whether each true next value lies in the central interval of that level."""
        half_width = scipy.stats.norm.ppf(0.5 + level / 2) * self.forecast.std
        return pd.DataFrame(self._forecast_error <= half_width, columns=self.names)

    @functools.cached_property
    def _forecast_error(self) -> np.ndarray:
        return self._error(self.forecast.state, slice(None))

    def _error(self, state: np.ndarray, rows: Any) -> np.ndarray:
        return np.abs(self._coordinates.wrapped(state - self.log["next_state"][rows]))

    @property
    def _coordinates(self) -> Any:
        return self.model.scales.sizes.coordinates

    @functools.cached_property
    def _folds(self) -> tuple[np.ndarray, np.ndarray]:
        return sequences.folds(self.log["episode"], self.folds, self.model.members)

    @functools.cached_property
    def _linear_by_fold(self) -> list[dict[str, Any]]:
        if self.folds == 1:
            return [self.trained_linear]
        fold = self._folds[0]
        return [fit_linear(self._coordinates, self.log, fold != each) for each in np.unique(fold)]

    def _window(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that lead up to each of these, and which of them lie in its episode."""
        window = rows[:, None] + np.arange(1 - self.model.recipe.length, 1)
        episode = self.log["episode"]
        return window.clip(0), (window >= 0) & (episode[window.clip(0)] == episode[rows, None])

    def _inputs(self, rows: np.ndarray, path: np.ndarray | None = None) -> tuple[Any, ...]:
        """The arguments of the model's `predict`. A `path` takes the place of the logged states."""
        (window, valid), (fold, unseen) = self._window(rows), self._folds
        path = self.log["state"][window] if path is None else path
        actions = self.log["action"][window]
        history = path[:, :-1], actions[:, :-1], valid[:, :-1]
        return path[:, -1], actions[:, -1], unseen[:, None] == fold[rows], history

    def _ensemble(self, path: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.map_rows(
            "", lambda part: self.model.predict(*self._inputs(*part)), (rows, path)
        ).state

    def _linear(self, state: np.ndarray, rows: np.ndarray) -> np.ndarray:
        features, change = self._coordinates.features(state, self.log["action"][rows]), 0 * state
        for fold, fitted in enumerate(self._linear_by_fold):
            chosen = self._folds[0][rows] == fold
            change[chosen] = features[chosen] @ fitted["weights"] + fitted["bias"]
        return np.asarray(self._coordinates.moved(state, change))


def fit_linear(coordinates: Coordinates, log: Any, rows: Any = slice(None)) -> dict[str, Any]:
    """The baseline to beat: least squares, from the model's own features to its own targets."""
    features = coordinates.features(log["state"][rows], log["action"][rows])
    change = coordinates.change(log["state"][rows], log["next_state"][rows])
    centre, unit = features.mean(0), np.ptp(features, axis=0) + (np.ptp(features, axis=0) == 0)
    scaled = (features - centre) / unit
    # The normal equations are many times faster on a wide log, and exact enough in float64.
    weights = np.linalg.lstsq(scaled.T @ scaled, scaled.T @ (change - change.mean(0)), 1e-14)[0]
    weights /= unit[:, None]
    return {"weights": weights, "bias": change.mean(0) - centre @ weights}


def relative(errors: pd.DataFrame) -> pd.DataFrame:
    """Each predictor's error as a share of that of no change, averaged over the moving columns."""
    still = errors.loc[STILL]
    moving = errors.loc[:, (still > 0).all()]
    return moving.div(still[moving.columns], level="steps ahead").mean(axis=1).unstack("predictor")


def verdict(errors: pd.DataFrame) -> str:
    shares, lost = relative(errors), []
    for baseline in (STILL, LINEAR):
        if len(worse := shares.index[~(shares[MODEL] < shares[baseline])]):
            where = f"{len(worse)} of {len(shares)} horizons, first at {worse[0]} steps ahead"
            lost.append(f'The model LOSES to "{baseline}" at {where}.')
    return " ".join(lost) or "The model beats both baselines at every horizon."
