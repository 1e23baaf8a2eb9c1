PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint api

demo: .venv/product
	$(BIN)/verimove demo

test: .venv/tools
	$(BIN)/python -m tests.support.real_maps
	$(BIN)/python -m tests.support.chromium
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: .venv/tools
	$(BIN)/python -m tests.support.api_reference

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
