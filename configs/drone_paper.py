"""The drone, under the recipe that the source published. docs/drone.md lists what still differs."""

from ml_collections import ConfigDict

from configs import drone


def get_config() -> ConfigDict:
    config = drone.get_config()
    # In each scene, two expert flights and four of exploration: about 30,000 rows.
    config.data.update(flights=600, scenes=100, expert_share=1 / 3, exploration="smooth")
    config.model.update(published=True, encoder="convolutions", dynamics_width=256)
    config.train.update(
        steps=10_500,  # 12 epochs.
        batch_size=32,
        optimiser="adam",
        learning_rate=0.001,
        unroll=4,
        displacement_weight=0.0,
    )
    return config
