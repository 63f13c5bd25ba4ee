"""The drone among up to four pillars, with sentences that need grounding. See docs/relations.md."""

from ml_collections import ConfigDict

from configs import drone


def get_config() -> ConfigDict:
    config = drone.get_config()
    config.system = "drone.relations"
    config.data.crowds = 40_000
    config.model.text_encoder = "Xenova/all-MiniLM-L6-v2"
    config.train.update(steps=6000, tagger_steps=1200)
    config.env = ConfigDict({"sentences": "synonyms,plain,unanswerable"})
    config.planner.tie_m = 0.15
    config.eval.agents = "latent,dictionary,bag_of_words"
    return config
