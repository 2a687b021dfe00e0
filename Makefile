PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint kafka bench accuracy chaos image-check generate pins

demo: $(READY)
	$(BIN)/casewatch demo $(ARGS)

# Tests often wait for Kafka, so three keep two cores busy. Reordering would leave the slowest files for the end.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/dev
	$(BIN)/python -m tests.support.broker $(ARGS)

bench: .venv/dev .venv/peers/ready
	$(BIN)/python -m benchmarks.speed $(ARGS)

accuracy: .venv/dev
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

chaos: .venv/dev
	$(BIN)/python -m tests.chaos $(ARGS)

image-check: .venv/dev
	$(BIN)/python -m tests.deploy.image

generate: .venv/dev
	$(BIN)/python -m tests.settings.reference
	$(BIN)/python -m casewatch.schemas
	$(BIN)/python -m deploy.grafana.generate

pins: $(BIN)/uv
	echo uv | $(UV) pip compile --quiet pyproject.toml - --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

# uv installs in seconds what takes pip a minute. It trusts the certificates that the system does.
UV = UV_SYSTEM_CERTS=1 $(BIN)/uv
INSTALL = $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

$(READY): pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) . && $(BIN)/python -m compileall -q daemon && touch $@

.venv/dev: $(READY)
	$(INSTALL) '.[dev]' && touch $@

.venv/peers/ready: $(READY)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .venv/peers
	$(UV) pip install --quiet --compile-bytecode --python .venv/peers/bin/python --group peers && touch $@
