"""The drone in wind, with a payload and delayed commands. docs/wind.md explains the task."""

from ml_collections import ConfigDict

from configs import drone


def get_config() -> ConfigDict:
    config = drone.get_config()
    config.system = "drone.wind"
    config.data = ConfigDict({"flights": 1024, "scenes": 0, "wind_max": 1.4})
    config.model.update(members=3, member_width=48, history=5)
    # Here the image's latent serves perception alone, and the ensemble predicts the motion.
    config.train.update(unroll=1, displacement_weight=0.0, dynamics_steps=4000)
    config.env = ConfigDict({"wind_min": 0.0, "wind_max": 1.4})
    config.planner.update(observer_gain=0.4, observer_lag_s=0.43)
    config.eval.agents = "latent,observer,integrator,expert"
    return config
