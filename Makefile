PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check

demo: .venv/product
	$(BIN)/roomprint demo

test: .venv/tools
	$(BIN)/pytest -n 2 -m "not system"

check: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@
