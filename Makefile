BIN := .venv/bin
EXTRAS ?= dev
READY := .venv/ready-$(EXTRAS)
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .tools/bin/uv)

.PHONY: demo test quick lint docs bench constraints

demo: $(READY)
	@$(BIN)/rankprior rank examples/thermoses.csv

test: $(READY)
	$(BIN)/pytest -n auto --dist loadfile

quick: $(READY)
	$(BIN)/pytest -n auto --dist loadfile -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/zensical build --strict

bench: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ONLY)

constraints: $(filter .tools/%,$(UV))
	$(UV) pip compile pyproject.toml --all-extras --universal --python-version 3.12 \
		--no-header --no-annotate --quiet -o constraints.txt

$(READY): pyproject.toml constraints.txt $(wildcard models/*/model.json) $(filter .tools/%,$(UV))
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt \
		--reinstall-package rankprior -e ".[$(EXTRAS)]"
	@touch $@

# Outside this folder, so that any Python will do: uv then finds the one in .python-version.
.tools/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.tools"
	.tools/bin/pip install --quiet uv
