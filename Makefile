PYTHON ?= python3
# The newest Python that the dependencies install on.
NEWEST_PYTHON ?= python3.14
OLDEST_PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin
TOOLS := $(abspath $(VENV)-tools)/bin

# We install with --no-compile, so without bytecode every process would parse Numba, pandas and astropy afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench coverage wheel portability versions versions-lowest versions-newest

demo: $(VENV)/.package
	$(BIN)/fastcosmo demo

# Tests run in parallel processes, which BLAS's own threads would only slow down.
test: $(VENV)/.extra-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.extra-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

# These measure how often intervals hold the truth. The other benchmarks measure speed.
COVERAGE := bench/bench_coverage.py bench/bench_ridges.py

bench: $(VENV)/.extra-bench
	$(BIN)/pytest -q bench $(COVERAGE:%=--ignore=%) $(ARGS)

coverage: $(VENV)/.extra-bench
	$(BIN)/pytest -q $(COVERAGE) $(ARGS)

# Leaves in dist/ the sdist, and the manylinux wheel that was built from it.
wheel: $(TOOLS)/auditwheel
	rm -rf build/wheel dist/fastcosmo-*
	$(TOOLS)/pyproject-build --outdir build/wheel
	PATH="$(TOOLS):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl
	$(TOOLS)/abi3audit --strict dist/fastcosmo-*.whl
	mv build/wheel/*.tar.gz dist

portability: $(VENV)/.extra-dev
	scripts/portability.sh $(VENV)

# The demo and the quick tests, at both ends of the range that pyproject.toml declares.
versions: versions-lowest versions-newest

QUICK_TESTS := $(abspath $(shell cat tests/quick.txt))

# $(call try-versions,PYTHON,FOLDER) installs a copy there. It runs from there too, so that the checkout cannot shadow it.
define try-versions
$(1) -m venv --clear $(2)/venv
PIP_CONSTRAINT=$(2)/pins.txt PIP_BUILD_CONSTRAINT=$(2)/pins.txt $(2)/venv/bin/pip install --quiet --no-compile . iminuit mpmath pytest
cd $(2) && rm -rf fastcosmo-demo && venv/bin/fastcosmo demo
cd $(2) && venv/bin/pytest -q $(QUICK_TESTS)
endef

versions-lowest versions-newest: FOLDER = $(abspath $(VENV)-$@)

versions-lowest:
	rm -rf build && mkdir -p $(FOLDER)
	grep -oE '"[A-Za-z0-9-]+>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(FOLDER)/pins.txt
	$(call try-versions,$(OLDEST_PYTHON),$(FOLDER))

versions-newest:
	rm -rf build && mkdir -p $(FOLDER)
	: > $(FOLDER)/pins.txt
	$(call try-versions,$(NEWEST_PYTHON),$(FOLDER))

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(TOOLS)/auditwheel:
	$(PYTHON) -m venv $(VENV)-tools
	$(TOOLS)/pip install --quiet --no-compile abi3audit auditwheel build patchelf

SOURCES := pyproject.toml setup.py $(shell find csrc -name "*.pyx" -o -name "*.px[di]")

$(VENV)/.package: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e .
	touch $@

$(VENV)/.extra-%: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e ".[$*]"
	touch $@ $(VENV)/.package
