PYTHON ?= python$(shell cat .python-version)
PORT ?= 8000
BIN := .venv/bin
READY := .venv/.ready
TOOLS := $(CURDIR)/.tools
export PATH := $(CURDIR)/$(BIN):$(TOOLS)/conda/bin:$(TOOLS)/npm/node_modules/.bin:$(TOOLS)/upstreams/bin:$(PATH):/usr/sbin

.PHONY: run test check generated e2e bench constraints

run: .venv/.runs ## Serve flows/ over HTTP, following edits
	$(BIN)/flowops serve --watch --http $(PORT)

test: $(READY) ## The tests that need only Python and git
	$(BIN)/pytest -q -n 2 --ignore tests/e2e

check: $(READY) ## Style, types, layers, this repository's flows, and generated files
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/flowops lint --strict
	$(BIN)/flowops test
	$(BIN)/python scripts/generated.py --check

generated: $(READY) ## Write the lock, the editor schemas and the generated docs
	$(BIN)/python scripts/generated.py

e2e: $(READY) .tools/npm/.ready .tools/upstreams/.ready ## The tests that need Node, a browser or another server
	@command -v chromium && command -v nginx || { apt-get update -qq && apt-get install -y -qq chromium nginx-light; }
	$(BIN)/pytest -q tests/e2e

bench: $(READY) .venv/.charts .tools/peers/.ready ## Speed against peers; ONLY=lint runs one file, RECORD=1 writes the docs
	$(BIN)/python -m benchmarks $(if $(RECORD),--record) $(ONLY)

constraints: ## Pin the newest versions that fit pyproject.toml
	$(PYTHON) -m venv --clear .tools/newest
	.tools/newest/bin/pip install -q -e '.[dev,bench]'
	.tools/newest/bin/pip freeze --exclude-editable > constraints.txt

$(READY): EXTRAS := [dev]
.venv/.charts: EXTRAS := [bench]
$(READY) .venv/.runs .venv/.charts: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.$(EXTRAS)'
	touch $@

.tools/conda/.ready:
	@command -v micromamba || { echo "make e2e needs micromamba, to install Node 26, actionlint and kustomize"; exit 1; }
	rm -rf .tools/conda
	micromamba create -q -y -p $(TOOLS)/conda -c conda-forge nodejs=26 actionlint kustomize
	touch $@

# The date pins the indirect packages. Move it when package.json changes.
.tools/npm/.ready: tests/e2e/package.json .tools/conda/.ready
	mkdir -p .tools/npm && cp $< .tools/npm/
	cd .tools/npm && npm install --before 2027-01-08 --no-package-lock --no-audit --no-fund
	touch $@

# Each has its own environment, since they need other versions of the MCP SDK.
.tools/upstreams/.ready: tests/e2e/requirements.txt
.tools/peers/.ready: benchmarks/requirements.txt
.tools/upstreams/.ready .tools/peers/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $^
	touch $@
