PYTHON ?= python3
UV := uv==0.14.0
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup run test test-gpu style format lock

setup: $(READY)

# Compiled bytecode halves the engine's start-up.
$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(UV)
	$(BIN)/uv pip install --python .venv --compile-bytecode -r requirements.lock --editable .
	touch $@

run: $(READY)
	@mkdir -p build && $(BIN)/python -m lookaway.examples build/chart.png
	$(BIN)/lookaway ask build/chart.png "Describe this chart in one sentence." --after 18

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadgroup

test-gpu: $(READY)
	$(BIN)/pytest -m gpu

style: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

lock: $(READY)
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
