"""The drone among up to four pillars, with sentences that need grounding. See docs/relations.md."""

from ml_collections import ConfigDict

from configs import drone
from configs._fields import Field, changed, config_of

FIELDS = changed(
    drone.FIELDS,
    {
        "system": "drone.relations",
        "train.steps": 6000,
        "eval.agents": "latent,dictionary,bag_of_words",
    },
) | {
    "data.crowds": Field(40_000, 1, 10**6),
    "model.text_encoder": Field("Xenova/all-MiniLM-L6-v2"),
    "train.tagger_steps": Field(1200, 1, 10**6),
    "env.sentences": Field("synonyms,plain,unanswerable"),
    "planner.tie_m": Field(0.15),
}


def get_config() -> ConfigDict:
    return config_of(FIELDS)
