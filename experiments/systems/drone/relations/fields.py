"""What the harness knows of a grounding config without loading JAX."""

from configs import drone_relations
from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Schema, Settings
from experiments.systems.drone import fields

_FLYING = ("world_model", "dynamics")


def _check_together(settings: Settings) -> None:
    fields.check_together(settings)
    if settings["data.scenes"] or settings["model.published"]:
        raise UserError("Grounding needs data.scenes=0 and model.published=False. See data.crowds.")


SCHEMA = Schema(
    drone_relations.FIELDS,
    _check_together,
    {"env.sentences": Names("kind of sentence", ("synonyms", "plain", "unanswerable"))},
    agents={
        "latent": ("encoder", "tagger", *_FLYING),
        "dictionary": _FLYING,
        "bag_of_words": ("selector", *_FLYING),
        "expert": (),
    },
    conditions=("env.sentences",),
    episodes_per_scene=2,
    toy=fields.SCHEMA.toy | {"data.crowds": 32, "train.tagger_steps": 20},
)
