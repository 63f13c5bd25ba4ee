"""How well a model predicts a log: open loop beside two baselines, and its intervals."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy
from ml_collections import ConfigDict

from experiments.harness.chunks import map_in_chunks
from experiments.harness.datasets import Dataset
from experiments.harness.progress import progress
from experiments.harness.train_loop import Params
from experiments.systems.generic.logs import data, training
from wm.vector_dynamics import Forecast, VectorDynamics

MODEL, STILL, LINEAR = "ensemble", "nothing changes", "linear model"
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_STARTS = 4096


@dataclasses.dataclass(frozen=True)
class Scorer:
    """Each row is predicted by the members, and the linear model, that never saw its fold."""

    model: VectorDynamics
    log: Dataset
    names: list[str]
    fold: np.ndarray  # Of each row.
    unseen: np.ndarray  # Each member's fold.
    linear: list[dict[str, Any]]  # For each fold.

    @classmethod
    def of(cls, config: ConfigDict, params: Params, log: Dataset, trained_on: bool) -> "Scorer":
        model, names = training.model(config, params), data.state_names(config, log["sizes"])
        if not trained_on:
            zeros = (np.zeros(count, int) for count in (len(log["episode"]), config.model.members))
            return cls(model, log, names, next(zeros), next(zeros), [params["summary"]["linear"]])
        fold, unseen = data.folds(config, log)
        linear = [training.fit_linear(model.coordinates, log, fold != k) for k in np.unique(fold)]
        return cls(model, log, names, fold, unseen, linear)

    @functools.cached_property
    def forecast(self) -> Forecast:
        inputs = self.log["state"], self.log["action"], self.fold
        return training.map_with_progress("predicting", self._predict, inputs)

    def predictions(self) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for name, mean, std in zip(
            self.names, self.forecast.state.T, self.forecast.std.T, strict=True
        ):
            columns |= {name: mean, f"{name}_std": std}
        return pd.DataFrame(columns)

    def one_step(self) -> pd.DataFrame:
        """The mean absolute error of each column over all rows, by predictor."""
        state, rows = self.log["state"], np.arange(len(self.fold))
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
            STILL: lambda state, rows: state,
            LINEAR: self._linear,
        }
        with progress("rolling out", len(predictors) * horizon, "steps") as advance:
            for name, predict in predictors.items():
                state, rows, remaining = self.log["state"][starts], starts, left
                for ahead in range(1, horizon + 1):
                    state = predict(state, rows)
                    errors[name, ahead] = self._error(state, rows).mean(0)
                    going = remaining > ahead
                    state, rows, remaining = state[going], rows[going] + 1, remaining[going]
                    advance(1)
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
        return np.abs(self.model.coordinates.wrapped(state - self.log["next_state"][rows]))

    def _predict(self, chunk: tuple[np.ndarray, np.ndarray, np.ndarray]) -> Forecast:
        state, action, fold = chunk
        return self.model.predict(state, action, self.unseen[:, None] == fold)

    def _ensemble(self, state: np.ndarray, rows: np.ndarray) -> np.ndarray:
        inputs = state, self.log["action"][rows], self.fold[rows]
        return map_in_chunks(self._predict, inputs, training.ROWS_PER_CALL).state

    def _linear(self, state: np.ndarray, rows: np.ndarray) -> np.ndarray:
        features, change = (
            self.model.coordinates.features(state, self.log["action"][rows]),
            0 * state,
        )
        for fold, linear in enumerate(self.linear):
            own = self.fold[rows] == fold
            change[own] = features[own] @ linear["weights"] + linear["bias"]
        return np.asarray(self.model.coordinates.moved(state, change))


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
