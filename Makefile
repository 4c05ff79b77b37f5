PYTHON ?= python3
# The newest Python that the dependencies install on.
NEWEST_PYTHON ?= python3.14
OLDEST_PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench versions versions-lowest versions-newest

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

# The demo and the quick tests, at both ends of the range that pyproject.toml declares.
versions: versions-lowest versions-newest

QUICK_TESTS := internals running distances elementary records catalogs reading chains

# $(call try-versions,PYTHON,FOLDER) installs a copy there. It runs from there too, so that the checkout cannot shadow it.
define try-versions
$(1) -m venv --clear $(2)/venv
PIP_CONSTRAINT=$(2)/pins.txt PIP_BUILD_CONSTRAINT=$(2)/pins.txt $(2)/venv/bin/pip install --quiet --no-compile . pytest mpmath
cd $(2) && rm -rf fastcosmo-demo && venv/bin/fastcosmo demo
cd $(2) && venv/bin/pytest -q $(QUICK_TESTS:%=$(CURDIR)/tests/test_%.py)
endef

versions-lowest versions-newest: FOLDER = $(abspath $(VENV)-$@)

versions-lowest:
	rm -rf build && mkdir -p $(FOLDER)
	grep -oE '"[A-Za-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(FOLDER)/pins.txt
	$(call try-versions,$(OLDEST_PYTHON),$(FOLDER))

versions-newest:
	rm -rf build && mkdir -p $(FOLDER)
	: > $(FOLDER)/pins.txt
	$(call try-versions,$(NEWEST_PYTHON),$(FOLDER))

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

SOURCES := pyproject.toml setup.py $(shell find csrc -name "*.pyx" -o -name "*.px[di]")

$(VENV)/.package: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e .
	touch $@

$(VENV)/.extra-%: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e ".[$*]"
	touch $@ $(VENV)/.package
