PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

unexport PYTHONDONTWRITEBYTECODE
export DO_NOT_TRACK := 1
export PREFECT_SERVER_ANALYTICS_ENABLED := false

.PHONY: demo test lint docs benchmarks constraints

demo: .venv/.installed
	@$(BIN)/curator demo

test: .venv/.installed-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The generated reference pages; a test fails when they are stale.
docs: .venv/.installed
	$(BIN)/python docs/generate.py

benchmarks: .venv/.installed-test
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version $(PYTHON_VERSION) --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt

# The stamp names the version, so that an environment of another Python is replaced.
.venv/.python-$(PYTHON_VERSION):
	@$(PYTHON) -V 2>/dev/null | grep -qF ' $(PYTHON_VERSION).' || { \
		echo "Python $(PYTHON_VERSION) is required, and '$(PYTHON)' is missing or another version." \
			"Install it (uv python install $(PYTHON_VERSION)), or pass PYTHON=/path/to/python." >&2; exit 1; }
	@test -x $(BIN)/python$(PYTHON_VERSION) || $(PYTHON) -m venv --clear .venv
	@touch $@

.venv/.installed: pyproject.toml constraints.txt .venv/.python-$(PYTHON_VERSION)
	$(INSTALL) .
	@touch $@

.venv/.installed-test: .venv/.installed
	$(INSTALL) '.[test]' --no-compile
	@touch $@

.venv/.installed-lint: .venv/.installed-test
	$(INSTALL) '.[lint]' --no-compile
	@touch $@
