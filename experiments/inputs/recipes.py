"""From `model.name` to a recipe, and to the stage that trains an ensemble of its models."""

import functools
from collections.abc import Callable
from typing import Any

from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from experiments.harness import extensions, train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.errors import UserError
from experiments.harness.train_loop import Params, Stage
from wm import contract, ensemble
from wm.ensemble import Ensemble
from wm.recipe import Recipe

_RECIPE = extensions.Returns("a wm.recipe.Recipe", lambda result: isinstance(result, Recipe))


def chosen(config: ConfigDict, stock: Recipe) -> Recipe:
    name = config.model.name
    return stock if name == "default" else load(name, config.model.get("options", {}))


def load(name: str, options: Any) -> Recipe:
    """`name` refers to a recipe, or to a function that makes one from the options."""
    place, _, attribute = name.rpartition(":")
    if not isinstance(found := getattr(extensions.load(place), attribute, None), Recipe):
        return _made_by(extensions.resolve(name, {}, _RECIPE, options))
    if options:
        raise UserError(f"{name} takes no options. Make it a function that returns the Recipe.")
    return found


def trained[Model: Ensemble](config: ConfigDict, model: Model, variables: Any) -> Model:
    """The model with those variables, if there are any."""
    with _blamed(config):
        return model.with_variables(variables) if variables else model


def stage(
    config: ConfigDict,
    recipe: Recipe,
    model: Callable[[], Ensemble],
    prepare: Callable[[Dataset, Params], Any],
    train: Any,
    rounds: int = 1,
) -> Stage:
    """`model` is called once training starts, since its sizes may take the simulator or the log.

    `train` has the steps, batch size, learning rate and weight decay. Each round has a schedule.
    """
    model, steps = functools.cache(model), train.steps // rounds
    muon = train_loop.muon(train.learning_rate, steps, train.weight_decay)
    optimiser = ensemble.keeping_members_apart(muon)
    if recipe.optimiser:
        with _blamed(config):
            optimiser = recipe.optimiser(train_loop.schedule(train.learning_rate, steps))

    def init(key: PRNGKeyArray) -> Any:
        if config.model.name != "default":
            sizes = model().scales.sizes
            with _blamed(config):
                contract.check_shapes(recipe, sizes)
        return model().fresh(key)

    def loss(variables: Any, data: Any, key: PRNGKeyArray) -> Any:
        return ensemble.ensemble_loss(
            model().with_variables(variables), data, train.batch_size, key
        )

    def adapt(variables: Any, data: Any) -> Any:
        return variables | {"scales": data["scales"]}

    optimiser = ensemble.keeping_scales(optimiser)
    return Stage("dynamics", rounds * steps, optimiser, init, prepare, loss, adapt)


def _blamed(config: ConfigDict) -> Any:
    return extensions.blame(config.model.name.rpartition(":")[0], f"The model {config.model.name}")


@functools.cache  # Equal options give the same functions, and so the same compiled program.
def _made_by(function: Callable[[], Recipe]) -> Recipe:
    return function()
