PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench bench-peers

demo: $(VENV)/has-base $(VENV)/fresh-kernels
	$(BIN)/python examples/digits.py

test: $(VENV)/has-dev $(VENV)/fresh-kernels
	$(BIN)/python -m pytest -q -n 2

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy skhmm

docs: $(VENV)/has-docs
	$(BIN)/sphinx-build -W --keep-going -q -b html docs docs/_build/html

# These two variables pin OpenBLAS to an old kernel, which would slow the peers.
bench: $(VENV)/has-dev $(VENV)/has-bench $(VENV)/fresh-kernels
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python tests/benchmarks/run.py $(ONLY)

bench-peers: $(VENV)/has-peers bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@

# numba's cache misses edits to a callee that lives in another file.
$(VENV)/fresh-kernels: $(wildcard skhmm/inference/*.py skhmm/_jit.py skhmm/_simd.py) | $(BIN)/python
	find skhmm -name '*.nb[ic]' -delete
	touch $@
