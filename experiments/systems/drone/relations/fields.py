"""The fields of a config for sentences that need grounding."""

import dataclasses

from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Number, Settings
from experiments.systems.drone import fields

AGENTS = {
    "latent": ("encoder", "tagger", "world_model"),
    "dictionary": ("world_model",),
    "bag_of_words": ("selector", "world_model"),
    "expert": (),
}


def _check_together(settings: Settings) -> None:
    fields.SCHEMA.check_together(settings)
    if settings["data.scenes"] or settings["model.published"]:
        raise UserError("Grounding needs data.scenes=0 and model.published=False. See data.crowds.")


SCHEMA = dataclasses.replace(
    fields.SCHEMA,
    fields={**fields.SCHEMA.fields}
    | {
        "data.crowds": Number(int, 1, 10**6),
        "model.text_encoder": str,
        "train.tagger_steps": Number(int, 1, 10**6),
        "env.sentences": Names("kind of sentence", ("synonyms", "plain", "unanswerable")),
        "planner.tie_m": Number(float, 0),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    check_together=_check_together,
    agents=AGENTS,
    conditions=("env.sentences",),
    diagnostics={},
    toy=fields.TOY | {"data.crowds": 32, "train.tagger_steps": 20},
)
