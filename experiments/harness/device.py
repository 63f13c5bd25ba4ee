"""Preparing JAX for a command."""

import jax
import platformdirs


def start() -> str:
    """Turns on the compilation cache, then prints and returns the device in use."""
    cache_compilations()
    print(f"device: {describe()}", flush=True)
    return describe()


def cache_compilations() -> None:
    """In a folder of the user's own, unless JAX was given another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update(
            "jax_compilation_cache_dir", str(platformdirs.user_cache_path("cascade-wm") / "jax")
        )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def describe() -> str:
    return str(jax.local_devices()[0].device_kind)
