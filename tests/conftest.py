"""What the tests share: ways to run the commands, and a few trained runs."""

import contextlib
import functools
import importlib
import io
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import filelock
import hypothesis
import jax
import numpy as np
import pytest
import submitit  # noqa: F401 (Its import resets logging, which inside `call` would close stderr.)

from experiments import systems
from experiments.harness import config, device, extensions, own_code, pipeline, run_folder
from experiments.harness.errors import UserError
from experiments.systems.generic import tasks

ROOT = Path(__file__).parents[1]
TOY = ROOT / "tests/toy"
# Compiling takes most of the tests' time, and these options cut it to a third.
QUICK_COMPILER = (
    "--xla_backend_optimization_level={level} --xla_llvm_disable_expensive_passes=true"
    " --xla_cpu_parallel_codegen_split_count=1"
)
CONFIGS = {"point_mass": str(TOY / "point_mass_config.py")}
# The robots' runs are large enough to learn something, and take about a minute each.
OVERRIDES = {
    "drone": {
        "data.flights": 128,
        "train.steps": 1000,
        "train.batch_size": 32,
        "eval.episodes": 20,
        "eval.batch_size": 4,
        "eval.agents": "latent,integrator",
    },
    "push": {
        "data.episodes": 200,
        "train.steps": 800,
        "train.batch_size": 96,
        "planner.samples": 256,
        "env.task": "crossing,clearing",
        "env.reward": "dense,sparse",
        "env.objects": 2,
        "eval.episodes": 4,
        "eval.agents": "cavin",
    },
    "gym": {
        "data.time_limit": 12,
        "data.steps": 60,
        "data.rounds": 3,
        "data.planner.horizon": 4,
        "model.members": 2,
        "model.width": 8,
        "model.depth": 1,
        "train.steps": 60,
        "train.guide_horizon": 4,
        "train.checkpoint_every": 20,
        "planner.horizon": 4,
        "eval.episodes": 4,
    },
}

runpy.run_path(str(TOY / "sitecustomize.py"))
hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


def start(script, *flags, root=ROOT, cwd=None, **environment):
    """Starts a script in a process of its own, as a user would."""
    command = [sys.executable, f"{root}/experiments/{script}.py", *map(str, flags)]
    path = {"PYTHONPATH": os.pathsep.join([str(root), str(TOY)])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        command, cwd=cwd, env=os.environ | path | environment, text=True, **pipes
    )


def run(script, *flags, status=0, **options):
    """Runs a script to its end, in a process of its own."""
    with start(script, *flags, **options) as process:
        printed = process.communicate()
    return _checked(subprocess.CompletedProcess(flags, process.returncode, *printed), status)


def call(script, *flags, status=0):
    """As `run`, but in this process, which spares importing and compiling again."""
    main, out, err = (
        importlib.import_module(f"experiments.{script}").main,
        io.StringIO(),
        io.StringIO(),
    )
    with (
        mock.patch.object(sys, "argv", [script, *map(str, flags)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    printed = out.getvalue(), err.getvalue()
    return _checked(subprocess.CompletedProcess(flags, ended.value.code, *printed), status)


def _checked(done, status):
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


class OnHost:
    """A compiled environment, driven from the host so that all agents share its programs."""

    compiled = False

    def __init__(self, env):
        self.outcomes, self.init = env.outcomes, jax.jit(env.init, static_argnums=0)
        self.reset, self._step, self.observe, self.truth = (
            functools.partial(jax.jit(getattr(type(env), name)), env)
            for name in ("reset", "step", "observe", "truth")
        )

    def step(self, state, action):
        return self._step(state, np.asarray(action))


class Project:
    """A config with small settings, and its finished run."""

    def __init__(self, name, scratch):
        self.name, self.scratch = name, scratch
        self.config, self.overrides = CONFIGS.get(name, name), OVERRIDES.get(name, {})

    def flags(self, workdir):
        small = (f"--config.{name}={value}" for name, value in self.overrides.items())
        return f"--config={self.config}", f"--workdir={workdir}", *small

    def start(self, script, workdir, *flags, **options):
        return start(script, *self.flags(workdir), *flags, **self._compiler | options)

    def run(self, script, workdir, *flags, **options):
        return run(script, *self.flags(workdir), *flags, **self._compiler | options)

    @property
    def _compiler(self):
        """The drone's training draws so many frames that optimised code pays."""
        return {"XLA_FLAGS": QUICK_COMPILER.format(level=int(self.name == "drone"))}

    def call(self, script, workdir, *flags, **options):
        return call(script, *self.flags(workdir), *flags, **options)

    @property
    def trained(self):
        """Made once, by the real command. Do not write to it: see `copy`."""
        folder = self.scratch / self.name
        with filelock.FileLock(self.scratch / f"{self.name}.lock"):
            if not (folder / "report.html").exists():
                done = self.run("train_wm", folder, JAX_LOG_COMPILES="1")
                self.log.write_text(done.stdout + done.stderr)
        return folder

    @property
    def log(self):
        """What that command printed, with a line for each compilation."""
        return self.scratch / f"{self.name}.log"

    def copy(self, tmp_path):
        return shutil.copytree(self.trained, tmp_path / "run")

    def settings(self, **overrides):
        return config.load(self.config, self.overrides | overrides, systems.schema).settings

    def load(self, **overrides):
        """The system, config and parameters of the finished run."""
        finished = run_folder.Run(self.trained, self.settings(**overrides))
        system = systems.load(finished.settings["system"])
        return system, finished.config, pipeline.load_params(system, finished)


@pytest.fixture(scope="session")
def scratch(tmp_path_factory, worker_id):
    """A folder that all workers share."""
    folder = tmp_path_factory.getbasetemp()
    return folder if worker_id == "master" else folder.parent


@pytest.fixture(autouse=True)
def forget_users_code():
    """Each test is a new command, which has loaded none of the last one's files."""
    yield
    own_code._importers.clear()
    own_code._planning.clear()
    tasks._PLACES.clear()
    own_code._read.cache_clear()
    extensions.load.cache_clear()
    for name in [name for name in sys.modules if name.startswith("user_")]:
        del sys.modules[name]


def pytest_configure(config):
    """All workers and their commands share a compilation cache: a new one, unless named."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = tempfile.TemporaryDirectory()
        config.add_cleanup(cache.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    os.environ["XLA_FLAGS"] = QUICK_COMPILER.format(level=0)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(TOY)])
    device.prepare()  # Before any test module starts JAX.


@pytest.fixture(scope="session")
def scripts():
    """`start`, `run` and `call`, for commands that no `Project` makes."""
    return sys.modules[__name__]


@pytest.fixture(scope="session")
def on_host():
    return OnHost


@pytest.fixture(scope="session")
def toy(scratch):
    return Project("point_mass", scratch)


@pytest.fixture(scope="session")
def drone(scratch):
    return Project("drone", scratch)


@pytest.fixture(scope="session")
def push(scratch):
    return Project("push", scratch)


@pytest.fixture(scope="session")
def gym(scratch):
    return Project("gym", scratch)


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Gives the folder of a tiny run that the first release made, by its config's name."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ROOT / "tests/released/format_1.tar.xz") as archive:
        archive.extractall(folder, filter="data")

    def find(name):
        if name == "drone_relations":
            _need_the_text_encoder()
        return folder / name

    return find


def _need_the_text_encoder():
    from experiments.inputs import text_encoder

    name = config.load("drone_relations", {}, systems.schema).settings["model.text_encoder"]
    try:
        text_encoder.load(name)
    except UserError as error:
        if "Cannot get" not in str(error):
            raise
        pytest.skip("The Hugging Face Hub is out of reach.")
