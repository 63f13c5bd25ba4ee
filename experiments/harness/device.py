"""Preparing JAX for a command."""

import contextlib
import functools
import os

import jax
import platformdirs

from experiments.harness import workers

_MOST_CPU_DEVICES = 16

jit = functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
"""For outermost functions. Left alone, XLA uses half of an AVX-512 register."""


def start() -> str:
    """Prepares JAX, then prints and returns the device in use."""
    prepare()
    print(f"device: {describe()}", flush=True)
    return describe()


def prepare() -> None:
    """Turns on the compilation cache, and makes each CPU core a device, unless told otherwise.

    At our sizes, cores that each take a share of the slots are far faster than cores that share
    each operation.
    """
    cache_compilations()
    # Handing a call to another thread costs as much as a small plan.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    forced = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not forced and jax.config.values["jax_num_cpu_devices"] < 0:
        with contextlib.suppress(RuntimeError):  # A caller has started JAX already.
            jax.config.update("jax_num_cpu_devices", min(len(workers.cores()), _MOST_CPU_DEVICES))


def cache_compilations() -> None:
    """In a folder of the user's own, unless JAX was given another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update(
            "jax_compilation_cache_dir", str(platformdirs.user_cache_path("cascade-wm") / "jax")
        )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def describe() -> str:
    devices = jax.local_devices()
    return f"{len(devices)} × " * (len(devices) > 1) + str(devices[0].device_kind)
