import pytest


def _writer(path):
    def write(**fields):
        path.write_text(
            f"from ml_collections import ConfigDict\n"
            f"def get_config():\n    return ConfigDict({fields!r})\n"
        )
        return str(path)

    return write


@pytest.fixture
def table_file(tmp_path):
    """Writes a table config, and returns its path."""
    return lambda *tables, **fields: _writer(tmp_path / "mine.py")(tables=list(tables), **fields)


@pytest.fixture
def sweep_file(tmp_path):
    """Writes a sweep config, and returns the flag that names it."""
    return lambda base, **grid: f"--config={_writer(tmp_path / 'mine.py')(base=base, grid=grid)}"
