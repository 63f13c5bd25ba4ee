PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test test-slow pytest lint bench

run: $(VENV)/.run
	$(BIN)/python experiments/train_wm.py --config=configs/drone.py

test: $(VENV)/.dev
	$(MAKE) --jobs=2 lint pytest

pytest: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow"

test-slow: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadgroup -m slow

bench: $(VENV)/.bench
	$(BIN)/python experiments/benchmark.py --out=runs/benchmark.json

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("cascade-wm needs Python 3.14: make PYTHON=python3.14")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ $(VENV)/.run

$(VENV)/.bench: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[bench]"
	touch $@ $(VENV)/.run
