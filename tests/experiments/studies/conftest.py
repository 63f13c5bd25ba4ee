import subprocess
import sys

import pytest


@pytest.fixture
def table_file(tmp_path):
    """Writes a table config, and returns its path."""

    def write(*tables, **fields):
        path = tmp_path / "mine.py"
        path.write_text(
            "from ml_collections import ConfigDict\n"
            f"def get_config():\n    return ConfigDict({ {'tables': list(tables), **fields}!r})\n"
        )
        return str(path)

    return write


@pytest.fixture
def reproduce(request):
    """Starts the script as a user would."""

    def start(config, workdir, *flags):
        script = request.config.rootpath / "experiments/reproduce.py"
        command = [sys.executable, script, f"--config={config}", f"--workdir={workdir}", *flags]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return start
