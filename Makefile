PYTHON ?= python3
BIN := .venv/bin
export DO_NOT_TRACK ?= 1

.PHONY: run test lint bench

run: .venv/.installed
	$(BIN)/kedro run

# Two workers with a thread each finish sooner than one with two.
test: .venv/.installed
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# DATA is a folder that holds diginetica/ (SR-GNN's pickles), ml-100k/ and ml-1m/.
DATA ?= $(NEXTPICK_TEST_DATA)
bench: .venv/.installed benchmarks/.peers/.installed
	$(BIN)/python -m benchmarks.against_peers "$(DATA)"

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# RecBole needs an old numpy, and an older setuptools than torch allows, so the peers live apart.
benchmarks/.peers/.installed: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv benchmarks/.peers
	benchmarks/.peers/bin/pip install --quiet --constraint constraints.txt --requirement $<
	benchmarks/.peers/bin/pip install --quiet --no-deps setuptools==69.5.1
	touch $@
