# Each target does its own set-up, in .venv. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint

demo: .venv/train.installed
	$(BIN)/poise demo

test: .venv/dev.installed
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Poise needs Python 3.11 or newer; name one with PYTHON=python3.12." >&2; exit 2; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 2; }

.venv/train.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Poise into .venv, which takes a few minutes the first time."
	$(INSTALL) -e ".[train]"
	@touch $@

.venv/dev.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Poise and its test tools into .venv, which takes a few minutes the first time."
	$(INSTALL) -e ".[train,dev]"
	@touch $@ .venv/train.installed
