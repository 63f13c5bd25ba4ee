"""What `model.name` names: how to make a model, train it, and plan through it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import optax
from jaxtyping import PRNGKeyArray

from wm.dynamics import Dynamics
from wm.vector.scales import Scales
from wm.vector.sequences import Batch

__all__ = ["Batch", "Recipe", "Scales"]


class Recipe(NamedTuple):
    """It describes one model. Training makes an `Ensemble` of several."""

    init: Callable[[PRNGKeyArray, Scales], Any]  # The parameters: any pytree of float arrays.
    # Of the bound model, a batch and a key. It gives a number, or that and a dict of named terms.
    loss: Callable[[Any, Batch, PRNGKeyArray], Any]
    bind: Callable[[Any, Scales], Dynamics]  # The model with those parameters.
    length: int = 1  # Steps in each sequence of a batch.
    # From the schedule of the learning rate. By default, Muon.
    optimiser: Callable[[optax.Schedule], optax.GradientTransformation] | None = None
