PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test lint benchmarks install

run: $(INSTALLED)
	$(BIN)/bench run --suite interp-robustness $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest benchmarks --capture no $(ARGS)

install: $(INSTALLED)

# Plugins are entry points, so a change to pyproject.toml needs a new install.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
