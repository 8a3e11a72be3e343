PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test lint benchmarks install

run: .venv/base
	$(BIN)/bench run --suite interp-robustness $(ARGS)

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest benchmarks --capture no $(ARGS)

install: .venv/all

# Plugins are entry points, so a change to pyproject.toml needs a new install.
.venv/base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

# DeepRobust's own requirements would replace torch.
.venv/all: .venv/base
	$(INSTALL) --editable '.[dev,cluster,iqa,privacy,deeprobust]'
	$(INSTALL) --no-deps deeprobust
	touch $@
