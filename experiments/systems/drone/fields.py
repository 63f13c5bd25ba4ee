"""What the harness knows of the drone and its variants without loading JAX."""

from configs import drone, drone_cloning, drone_relations, drone_wind
from experiments.harness import search_limits
from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Schema, Settings

_FLYING = ("world_model", "dynamics")  # Indoors, only a model of the user's has the second.
_PLANNING = ("selector", *_FLYING)
_SEEING = ("selector", "world_model")
_SCRIPTED: dict[str, tuple[str, ...]] = {"expert": (), "random": ()}
_TOY = {"data.flights": 12, "train.steps": 20, "train.batch_size": 8, "train.selector_steps": 40}


def _check(settings: Settings) -> None:
    has_ensemble = settings["model.name"] != "default" or settings["system"] == "drone.wind"
    search_limits.check(settings, settings["model.members"] if has_ensemble else 1)
    if settings.get("env.wind_min", 0) > settings.get("env.wind_max", 0):
        raise UserError("env.wind_min cannot exceed env.wind_max.")
    if "data.crowds" in settings and (settings["data.scenes"] or settings["model.published"]):
        raise UserError("Grounding needs data.scenes=0 and model.published=False. See data.crowds.")


SCHEMA = Schema(
    drone.FIELDS,
    _check,
    agents={"latent": _PLANNING, "integrator": _PLANNING, "oracle": ()} | _SCRIPTED,
    episodes_per_scene=2,
    diagnostics={
        "perception": ("measure", "distance (m)"),
        "rollouts": ("flights", "predictor", "seconds"),
        "direction_probe": ("measure", "direction"),
    },
    toy=_TOY | {"train.dynamics_steps": 20},
)
WIND = Schema(
    drone_wind.FIELDS,
    _check,
    agents={"latent": _PLANNING, "observer": _SEEING, "integrator": _SEEING} | _SCRIPTED,
    episodes_per_scene=2,
    toy=SCHEMA.toy,
)
RELATIONS = Schema(
    drone_relations.FIELDS,
    _check,
    {"env.sentences": Names("kind of sentence", ("synonyms", "plain", "unanswerable"))},
    agents={"latent": ("encoder", "tagger", *_FLYING), "dictionary": _FLYING}
    | {"bag_of_words": _PLANNING, "expert": ()},
    conditions=("env.sentences",),
    episodes_per_scene=2,
    toy=SCHEMA.toy | {"data.crowds": 32, "train.tagger_steps": 20},
)
CLONING = Schema(
    drone_cloning.FIELDS,
    agents={"cloning": ("selector", "policy", "stop_threshold")}
    | {"cloning_stop_rule": ("selector", "policy"), **_SCRIPTED},
    episodes_per_scene=2,
    toy=_TOY | {"train.threshold_episodes": 4},
)
