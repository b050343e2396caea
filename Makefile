# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled when first imported, and the result must be kept for the next process.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint docs paper bench

demo: .venv/.installed
	$(BIN)/fourierswarm demo

test: lint docs
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

# The tests at the lower bounds in pyproject.toml. torch alone stays at the tested version.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --quiet --no-compile torch==2.13.0
	$(PYTHON) .ci/lower_bounds.py > .venv-oldest/bounds.txt
	.venv-oldest/bin/pip install --quiet --no-compile --constraint .venv-oldest/bounds.txt --editable '.[all,test]'
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest --numprocesses=2 --dist=loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build

paper: .venv/.installed
	$(BIN)/python -m experiments.paper $(ARGS)

bench: .venv/.installed
	$(BIN)/pip install --quiet --no-compile goodpoints
	$(BIN)/python -m benchmarks.speed $(ARGS)

# torch goes first, at the tested version: a bare "torch" can pull gigabytes of GPU libraries.
# Compiling every module would take longer than compiling the few that get imported.
.venv/.torch:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile torch==2.13.0
	touch $@

.venv/.installed: pyproject.toml .venv/.torch
	$(BIN)/pip install --quiet --no-compile --editable '.[torch]'
	touch $@

.venv/.dev: pyproject.toml .venv/.torch
	$(BIN)/pip install --quiet --no-compile --editable '.[all,dev]'
	touch $@
