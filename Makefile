# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint paper bench

demo: .venv/.installed
	$(BIN)/fourierswarm demo

test: lint
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

paper: .venv/.installed
	$(BIN)/python -m experiments.paper $(ARGS)

bench: .venv/.installed
	$(BIN)/python -m benchmarks.engine $(ARGS)

# torch goes first, at the tested version: a bare "torch" can pull gigabytes of GPU libraries.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[torch]'
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[all,dev]'
	touch $@
