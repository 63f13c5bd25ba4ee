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
        return self._forecast(self.log["state"], np.arange(len(self.fold)))

    def predictions(self) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for name, mean, std in zip(
            self.names, self.forecast.state.T, self.forecast.std.T, strict=True
        ):
            columns |= {name: mean, f"{name}_std": std}
        return pd.DataFrame(columns)

    def open_loop(self, horizon: int, most_starts: int | None = MOST_STARTS) -> pd.DataFrame:
        """The mean absolute error of each column, by predictor and steps ahead."""
        episode, errors = self.log["episode"], {}
        starts = np.sort(np.random.default_rng(0).permutation(len(episode))[:most_starts])
        left = np.searchsorted(episode, episode[starts], "right") - starts
        predictors: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
            MODEL: lambda state, rows: self._forecast(state, rows).state,
            STILL: lambda state, rows: state,
            LINEAR: self._linear,
        }
        for name, predict in predictors.items():
            state, rows, remaining = self.log["state"][starts], starts, left
            for ahead in range(1, min(horizon, left.max()) + 1):
                state = predict(state, rows)
                errors[name, ahead] = self._error(state, rows).mean(0)
                going = remaining > ahead
                state, rows, remaining = state[going], rows[going] + 1, remaining[going]
        index = pd.MultiIndex.from_tuples(errors, names=["predictor", "steps ahead"])
        return pd.DataFrame(list(errors.values()), index, self.names)

    def covered(self, level: float) -> pd.DataFrame:
        """Whether each true next value lies in the central interval of that level."""
        half_width = scipy.stats.norm.ppf(0.5 + level / 2) * self.forecast.std
        inside = self._error(self.forecast.state, slice(None)) <= half_width
        return pd.DataFrame(inside, columns=self.names)

    def _error(self, state: np.ndarray, rows: Any) -> np.ndarray:
        return np.abs(self.model.coordinates.wrapped(state - self.log["next_state"][rows]))

    def _forecast(self, state: np.ndarray, rows: np.ndarray) -> Forecast:
        return map_in_chunks(
            lambda part: self.model.predict(part[0], part[1], self.unseen[:, None] == part[2]),
            (state, self.log["action"][rows], self.fold[rows]),
            training.ROWS_PER_CALL,
        )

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
