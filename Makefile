PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
SEED ?= 0

.PHONY: setup demo test lint lock

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/jumar evolve --seed $(SEED) --out artifacts/demo-$(SEED)

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --no-emit-package pip --output-file constraints.txt
