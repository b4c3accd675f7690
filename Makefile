PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
READY := .venv/.ready

# Compiled bytecode halves the engine's start-up. `setup` compiles all, the rest their imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup run serve test test-gpu style format lock

setup: export UV_COMPILE_BYTECODE = 1
setup: $(READY)
	-tests/install_tools.sh $(BIN)

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv==0.14.1

# uv finds the Python that .python-version names, or downloads it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

$(READY): .venv/pyvenv.cfg pyproject.toml requirements.lock | $(UV)
	$(UV) pip install --python .venv -r requirements.lock --editable .
	-$(BIN)/lookaway setup
	touch $@

run: $(READY)
	@mkdir -p build && $(BIN)/python -m lookaway.examples build/chart.png
	$(BIN)/lookaway ask build/chart.png "Describe this chart in one sentence." --after 4

serve: $(READY)
	exec $(BIN)/lookaway serve

test: $(READY)
	tests/install_tools.sh $(BIN) --browser
	$(BIN)/pytest -n 2 --dist loadgroup

test-gpu: $(READY)
	$(BIN)/pytest -m gpu

style: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Needs uv alone: the old lock file may no longer install.
lock: $(UV)
	$(UV) pip compile pyproject.toml --extra dev --universal \
		--no-header --no-annotate --quiet --output-file requirements.lock
