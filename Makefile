CONFIG ?= $(sort $(wildcard configs/*.yaml configs/*.yml))
PUBLISHED := $(sort $(wildcard configs/published/*.yaml)) $(addprefix configs/,efron_efficiency.yaml jain_raudys.yaml three_class_qda.yaml)
PYTHON ?= python3 python3.15
BIN := .venv/bin
VENV := .venv/python-3.15
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
PLAN_SLOPE := $(BIN)/excessrisk plan configs/published/pavlou_sample_size.yaml --measure calibration_slope

.PHONY: simulate published test test-slow bytecode lint bench wheel-check

simulate: .venv/installed
	@$(BIN)/excessrisk run $(if $(filter file,$(origin CONFIG)),$(CONFIG),$(call one_or_many,$(CONFIG))) $(ARGS)

published: .venv/installed-imblearn
	$(BIN)/excessrisk run $(PUBLISHED) --out results/published $(ARGS)
	$(PLAN_SLOPE) --at-least 0.9 --assurance 0.5 --page results/published/plan_median_slope.html
	$(PLAN_SLOPE) --at-least 0.85 --at-most 1.15 --assurance 0.8 --page results/published/plan_slope_in_range.html

test: bytecode
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: bytecode
	$(PYTEST) -m slow $(ARGS)

# The tests start hundreds of processes, and each would compile the source again where Python keeps no bytecode.
bytecode: .venv/installed-dev .venv/installed-imblearn
	$(BIN)/python -m compileall -q app sim analysis

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

wheel-check: .venv/installed-dev
	bash .ci/wheel-check $(BIN)/python

# A CONFIG with spaces is one file if such a file exists, and a list otherwise.
one_or_many = $(if $(shell test -f "$(1)" && echo yes),"$(1)",$(1))

# An environment made with an older Python is replaced.
$(VENV):
	@for python in $(PYTHON); do \
	  if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; then \
	    "$$python" -m venv --clear .venv && touch $@; exit; \
	  fi; \
	done; \
	echo "excessrisk needs Python 3.15: install it from python.org or with 'uv python install 3.15', or set PYTHON=/path/to/python3.15" >&2; \
	exit 1

.venv/installed: pyproject.toml $(VENV)
	$(BIN)/pip install --quiet --editable ".[sklearn]" >&2
	@touch $@

.venv/installed-%: pyproject.toml $(VENV)
	$(BIN)/pip install --quiet --editable ".[sklearn,$*]" >&2
	@touch .venv/installed $@

# imbalanced-learn works with scikit-learn 1.10, but its dependency sklearn-compat declares an upper bound of 1.9.
.venv/installed-imblearn: .venv/installed
	$(BIN)/pip install --quiet --no-deps "imbalanced-learn>=0.14.2" "sklearn-compat>=0.1.6" >&2
	@touch $@
