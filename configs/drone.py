"""The drone, under our recipe. docs/configuration.md explains each field."""

from ml_collections import ConfigDict

from configs._fields import OWN_MODEL, SEARCH, SHARED, Field, changed, config_of

# These are shared with the cloned drone.
FLIGHT = {
    "data.flights": Field(512, 8, 10**6),
    "data.scenes": Field(0, 0, 10**6),
    "data.expert_share": Field(0.0, 0, 1),
    "data.exploration": Field("broad", choices=("broad", "smooth")),
    "train.optimiser": Field("muon", choices=("muon", "adam")),
    "train.selector_steps": Field(300, 1, 10**6),
    "planner.filter_gain": Field(0.3, 0, 1),
    "planner.stop_radius_m": Field(0.12),
    "planner.stop_speed_m_s": Field(0.08),
}
FIELDS = changed(
    SHARED | OWN_MODEL | SEARCH | FLIGHT,
    {
        "system": "drone",
        "train.steps": 4000,
        "train.batch_size": 64,
        "train.learning_rate": 0.005,
        "train.checkpoint_every": 500,
        "eval.batch_size": 32,
        "eval.agents": "integrator,latent,oracle,expert,random",
    },
) | {
    "data.floor_tint": Field(True, optional=True),
    "model.published": Field(False),
    "model.encoder": Field("patches", choices=("patches", "convolutions")),
    "model.latent_size": Field(64, 2, 4096),
    "model.encoder_width": Field(128, 2, 4096),
    "model.dynamics_width": Field(128, 1, 4096),
    "model.members": Field(3, 1, 64, optional=True),
    "train.dynamics_steps": Field(4000, 1, 10**9, optional=True),
    "train.unroll": Field(8, 1, 32),
    "train.displacement_weight": Field(3.0),
    "planner.smoothness_weight": Field(0.5),
    "planner.terminal_weight": Field(1.0),
}


def get_config() -> ConfigDict:
    return config_of(FIELDS)
