PYTHON ?= python3
BIN := .venv/bin
# For `make demo` and `make reports`, as in: make reports DATA=my_data PRESET=quick
PARAMETERS := $(if $(DATA),-p data "$(DATA)") $(if $(PRESET),-p preset "$(PRESET)")
REPORTED := notebooks/train.ipynb $(sort $(wildcard notebooks/ablate_*.ipynb notebooks/show_*.ipynb))

.PHONY: install demo lab reports test

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

demo: install
	@$(BIN)/strcr report notebooks/train.ipynb $(PARAMETERS)

lab: install
	$(BIN)/jupyter lab notebooks/start_here.ipynb --ServerApp.root_dir=.

reports: install
	@$(BIN)/strcr report $(REPORTED) $(PARAMETERS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist worksteal
