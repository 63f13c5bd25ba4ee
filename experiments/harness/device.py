"""Preparing JAX for a command."""

import contextlib
import functools
import os
import re

import jax
from numpy._core._multiarray_umath import __cpu_features__

from experiments.harness import compilation_cache, workers

_MOST_CPU_DEVICES = 16
_MOST_SLOTS_ON_A_CPU, _MOST_SLOTS_ON_AN_ACCELERATOR = 512, 16_384
_ISA_WITHOUT_BFLOAT16 = r"xla_cpu_max_isa=(SSE4_2|AVX|AVX2|AVX512|AVX512_VNNI)\b"

jit = functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
"""For outermost functions. Left alone, XLA uses half of an AVX-512 register."""


def start() -> str:
    """Prepares JAX, then prints and returns the device in use."""
    prepare()
    print(f"device: {describe()}", flush=True)
    return describe()


def prepare() -> None:
    """Configures JAX, and makes each CPU core a device, unless told otherwise.

    At our sizes, cores that each take a share of the slots are far faster than cores that share
    each operation.
    """
    configure()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers share the GPU.
    os.environ.setdefault("PJRT_NPROC", str(workers.core_count()))  # XLA knows of no CPU quota.
    # Handing a call to another thread costs as much as a small plan.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    forced = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not forced and jax.config.values["jax_num_cpu_devices"] < 0:
        with contextlib.suppress(RuntimeError):  # A caller has started JAX already.
            jax.config.update("jax_num_cpu_devices", min(workers.core_count(), _MOST_CPU_DEVICES))


def configure() -> None:
    """Turns on the compilation cache, and keeps a GPU from rounding float32 factors to TF32."""
    compilation_cache.enable()
    if jax.config.values["jax_default_matmul_precision"] is None:
        jax.config.update("jax_default_matmul_precision", "highest")


def planning_precision(asked: str) -> str:
    """Resolves `auto` to the faster precision. A CPU without bfloat16 emulates it, slowly."""
    if asked != "auto":
        return asked
    if is_accelerated():  # NVIDIA's have it from compute capability 8.
        capability = str(getattr(jax.local_devices()[0], "compute_capability", ""))
        return "float32" if re.match(r"[1-7]\.", capability) else "bfloat16"
    capped = re.search(_ISA_WITHOUT_BFLOAT16, os.environ.get("XLA_FLAGS", ""), re.IGNORECASE)
    return "bfloat16" if __cpu_features__.get("AVX512BF16") and not capped else "float32"


def is_accelerated() -> bool:
    return jax.default_backend() != "cpu"


def most_slots(accelerated: bool) -> int:
    """More episodes at once than this gain no speed, and only fill the memory."""
    return _MOST_SLOTS_ON_AN_ACCELERATOR if accelerated else _MOST_SLOTS_ON_A_CPU


def describe() -> str:
    devices = jax.local_devices()
    kind = str(devices[0].device_kind)
    return f"{len(devices)} × {kind}" if len(devices) > 1 else kind
