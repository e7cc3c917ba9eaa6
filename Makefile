PYTHON ?= python3
BIN := .venv/bin
# For `make demo` and `make reports`, as in: make reports DATA=my_data PRESET=quick
PARAMETERS := $(if $(DATA),-p data "$(DATA)") $(if $(PRESET),-p preset "$(PRESET)")
STUDIES := $(sort $(wildcard notebooks/ablate_*.ipynb notebooks/compare_*.ipynb))
REPORTED := notebooks/train.ipynb $(STUDIES) $(sort $(wildcard notebooks/show_*.ipynb))
PUBLISH := $(BIN)/strcr report --out reports/published -p preset quick
THREE_SEEDS := notebooks/train.ipynb notebooks/ablate_threshold.ipynb

.PHONY: install demo lab reports published test

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	@$(BIN)/strcr report notebooks/train.ipynb $(PARAMETERS)

lab: install
	$(BIN)/jupyter lab notebooks/start_here.ipynb --ServerApp.root_dir=.

reports: install
	@$(BIN)/strcr report $(REPORTED) $(PARAMETERS)

# The committed reports. Those that show crops use rendered ones, since the real ones are not ours to share.
# They print DATA, so give a link in this folder.
published: install
	$(if $(DATA),,$(error Name the data folder, as in: make published DATA=real))
	@$(PUBLISH) $(THREE_SEEDS) -p data "$(DATA)" -p seeds 0,1,2
	@$(PUBLISH) $(filter-out $(THREE_SEEDS),$(STUDIES)) -p data "$(DATA)"
	@$(PUBLISH) $(wildcard notebooks/show_*.ipynb)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist worksteal
