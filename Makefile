PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench chaos servers

demo: .venv/installed
	$(BIN)/indexer demo $(ARGS)

test: .venv/installed-dev servers
	$(BIN)/pytest -n 2 -ra $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench servers
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/installed-dev servers
	$(BIN)/python -m tests.chaos $(ARGS)

servers: | $(BIN)/pip
	$(BIN)/python -m deploy.servers.fetch

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Stamp files: pip runs again only when pyproject.toml has changed.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[$*]'
	@touch $@
