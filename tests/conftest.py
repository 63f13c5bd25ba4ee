"""Small trained runs, made once through the real command and shared by the tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import hypothesis
import jax
import pytest

ROOT = Path(__file__).parents[1]
TINY = {
    "drone": {
        "data.flights": 32,
        "train.steps": 60,
        "train.batch_size": 8,
        "train.checkpoint_every": 20,
        "train.selector_steps": 40,
        "planner.samples": 16,
        "eval.episodes": 4,
        "eval.batch_size": 4,
        "eval.agents": "latent,expert",
    },
    "drone.cloning": {
        "data.flights": 12,
        "train.steps": 20,
        "train.batch_size": 8,
        "train.threshold_episodes": 4,
        "eval.episodes": 4,
        "eval.batch_size": 4,
    },
    "generic": {
        "data.time_limit": 12,
        "data.steps": 60,
        "data.rounds": 3,
        "data.planner.horizon": 4,
        "train.steps": 60,
        "train.guide_horizon": 4,
        "train.checkpoint_every": 20,
        "planner.horizon": 4,
        "eval.episodes": 4,
        "eval.batch_size": 4,
    },
    "push": {
        "data.episodes": 16,
        "train.steps": 60,
        "train.batch_size": 16,
        "train.checkpoint_every": 20,
        "planner.samples": 16,
        "env.task": "crossing",
        "eval.episodes": 4,
        "eval.batch_size": 4,
        "eval.agents": "cavin,random",
    },
}

TINY["drone.wind"] = TINY["drone"] | {"train.dynamics_steps": 20}
TINY["drone.relations"] = TINY["drone"] | {
    "data.crowds": 32,
    "train.tagger_steps": 20,
    "env.sentences": "plain",
}

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


class Project:
    """Runs the scripts as a user would, on a system's tiny settings."""

    def __init__(self, system, scratch):
        self.system, self.scratch = system, scratch
        self.config = "gym" if system == "generic" else system.replace(".", "_")

    def command(self, script, workdir, *flags, root=ROOT):
        tiny = [f"--config.{name}={value}" for name, value in TINY[self.system].items()]
        config = f"--config={root}/configs/{self.config}.py"
        return [
            sys.executable,
            f"{root}/experiments/{script}.py",
            config,
            f"--workdir={workdir}",
            *tiny,
            *flags,
        ]

    def run(self, script, workdir, *flags, status=0, root=ROOT):
        command, env = (
            self.command(script, workdir, *flags, root=root),
            os.environ | {"PYTHONPATH": str(root)},
        )
        done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    @property
    def trained(self):
        """A finished run. Do not write to it: see `copy`."""
        folder = self.scratch / self.system
        with filelock.FileLock(self.scratch / f"{self.system}.lock"):
            if not (folder / "report.html").exists():
                self.run("train_wm", folder)
        return folder

    def copy(self, tmp_path):
        return shutil.copytree(self.trained, tmp_path / "run")

    def settings(self, **overrides):
        from experiments import systems
        from experiments.harness import config

        return config.load(self.config, TINY[self.system] | overrides, systems.schema).settings

    def load(self, **overrides):
        """The system, config and parameters of the finished run."""
        from experiments import systems
        from experiments.harness import config, pipeline, run_folder

        system, run = (
            systems.load(self.system),
            run_folder.Run(self.trained, self.settings(**overrides)),
        )
        return system, config.nest(run.settings), pipeline.load_params(system, run)


@pytest.fixture(scope="session", autouse=True)
def scratch(tmp_path_factory, worker_id):
    """A folder, and a compilation cache in it, that all workers and their commands share."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "jax")
    os.environ["PYTHONPATH"] = str(ROOT)
    jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
    return folder


@pytest.fixture(scope="session")
def drone(scratch):
    return Project("drone", scratch)


@pytest.fixture(scope="session")
def push(scratch):
    return Project("push", scratch)


@pytest.fixture(scope="session")
def generic(scratch):
    return Project("generic", scratch)


@pytest.fixture(scope="session", params=["drone", "push"])
def project(request, scratch):
    """Each robot's main system in turn. `indirect` parametrisation can name any system."""
    project = Project(request.param, scratch)
    if project.system == "drone.relations":
        from experiments.harness.errors import UserError
        from experiments.inputs import text_encoder

        try:
            text_encoder.load(project.settings()["model.text_encoder"])
        except UserError as error:
            if "Cannot get" not in str(error):
                raise
            pytest.skip("The Hugging Face Hub is out of reach.")
    return project
