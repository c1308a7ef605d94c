PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
IS_RECENT := import sys; sys.exit(sys.version_info < (3, 11))
# The venv is made again if its Python is gone or too old.
VENV_IF_NEEDED := $(shell $(BIN)/python -c '$(IS_RECENT)' 2>/dev/null || echo new-venv)

.PHONY: demo test lint docs bench bench-peers new-venv

demo: $(VENV)/has-base
	$(BIN)/python examples/digits.py

# Two workers fill two cores, so threads of their own would only compete.
test: $(VENV)/has-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy skhmm

docs: $(VENV)/has-docs
	$(BIN)/sphinx-build -W --keep-going -q -b html docs docs/_build/html

# These two variables pin OpenBLAS to an old kernel, which would slow the peers.
bench: $(VENV)/has-dev $(VENV)/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python tests/benchmarks/run.py $(ONLY)

bench-peers: $(VENV)/has-peers bench

# --clear empties the folder, so it is given only for a folder that is a venv.
new-venv:
	@$(PYTHON) -c '$(IS_RECENT)' || { \
		echo "skhmm needs Python 3.11 or later, which $(PYTHON) is not." \
			"Name one, as in: make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)

$(VENV)/has-base: pyproject.toml $(VENV_IF_NEEDED)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/has-%: pyproject.toml $(VENV_IF_NEEDED)
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
