"""Precision, cores and the compilation cache."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest

from experiments.harness import compilation_cache, device, workers


def test_float32_products_are_never_left_to_tf32():
    device.configure()
    assert "HIGHEST" in jax.jit(jnp.matmul).lower(jnp.ones((2, 2)), jnp.ones((2, 2))).as_text()


@pytest.mark.parametrize(
    ("native", "flags", "expected"),
    [
        (True, "", "bfloat16"),
        (False, "", "float32"),
        (True, "--xla_cpu_max_isa=AVX2", "float32"),
        (True, "--xla_cpu_max_isa=AVX512_BF16", "bfloat16"),
    ],
)
def test_plans_use_bfloat16_only_where_the_cpu_has_it(monkeypatch, drone, native, flags, expected):
    monkeypatch.setattr(device, "is_accelerated", lambda: False)
    monkeypatch.setitem(device.__cpu_features__, "AVX512BF16", native)
    monkeypatch.setenv("XLA_FLAGS", flags)
    assert device.planning_precision(drone.settings()["planner.precision"]) == expected
    assert device.planning_precision("bfloat16") == "bfloat16"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has affinity.")
def test_cores_are_counted_within_the_affinity():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert workers.core_count() == workers.default_count() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_damaged_entry_of_the_cache_is_written_anew_and_the_cache_is_capped(tmp_path):
    program = """
import pathlib, jax
from experiments.harness import compilation_cache
compilation_cache.enable()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
def double(x): return 2 * x
jax.jit(double)(1.0)
(entry,) = pathlib.Path(jax.config.jax_compilation_cache_dir).glob("jit_double*-cache")
entry.write_bytes(b"damaged")
jax.clear_caches()
print(jax.jit(double)(1.0), entry.read_bytes() == b"damaged")
print(jax.config.jax_compilation_cache_max_size)
"""
    env = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    env |= {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["2.0", "False", str(compilation_cache.MOST_BYTES)], done.stderr
    assert "Warning" not in done.stderr
