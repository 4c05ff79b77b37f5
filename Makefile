PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.package
	$(BIN)/fastcosmo demo

# Tests run in parallel processes, which BLAS's own threads would only slow down.
test: $(VENV)/.extra-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.extra-bench
	$(BIN)/pytest -q bench $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

SOURCES := pyproject.toml setup.py $(wildcard csrc/*.pyx csrc/*/*.pyx csrc/*/*.pxi)

$(VENV)/.package: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e .
	touch $@

$(VENV)/.extra-%: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e ".[$*]"
	touch $@ $(VENV)/.package
