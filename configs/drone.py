"""The drone, under our recipe. docs/configuration.md explains each field."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "system": "drone",
            "seed": 0,
            "data": {
                "flights": 512,
                "scenes": 0,
                "expert_share": 0.0,
                "exploration": "broad",
                "floor_tint": True,
            },
            "model": {
                "published": False,
                "encoder": "patches",
                "latent_size": 64,
                "encoder_width": 128,
                "dynamics_width": 128,
            },
            "train": {
                "steps": 4000,
                "batch_size": 64,
                "optimiser": "muon",
                "learning_rate": 0.005,
                "unroll": 8,
                "displacement_weight": 3.0,
                "selector_steps": 300,
                "checkpoint_every": 500,
            },
            "planner": {
                "name": "cem",
                "cost": "default",
                "precision": "auto",
                "samples": 64,
                "horizon": 8,
                "rounds": 4,
                "elites": 8,
                "initial_std": 0.3,
                "min_std": 0.001,
                "noise_exponent": 0.0,
                "elite_reuse": 0.0,
                "temperature": 0.01,
                "smoothness_weight": 0.5,
                "terminal_weight": 1.0,
                "filter_gain": 0.3,
                "stop_radius_m": 0.12,
                "stop_speed_m_s": 0.08,
            },
            "eval": {
                "split": "val",
                "seed": 0,
                "episodes": 200,
                "batch_size": 32,
                "agents": "integrator,latent,oracle,expert,random",
            },
        }
    )
