"""The pushing arm with the published cascade: plain Gaussian codes, and one best plan."""

from ml_collections import ConfigDict

from configs import push


def get_config() -> ConfigDict:
    config = push.get_config()
    # The weights on squared errors in the authors' code (github.com/StanfordVL/cavin), w = 1000, 10
    # and 5, as Gaussian scales 1 / √(2 w). docs/push.md says how that code applies them otherwise.
    config.model.cascade.update(
        structured=False,
        effect_size=16,
        motion_size=16,
        centre_scale_m=0.02236,
        turn_scale=0.2236,
        action_scale_m=0.03162,  # Actions are measured in strokes of 0.1 m.
    )
    config.model.update(cvae_size=16, sectar_size=16)
    config.train.kl_weight = 0.1
    config.planner.update(finalists=1, reuse_share=0.0)
    return config
