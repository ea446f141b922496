PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= interfaces sitemap corpus findings sitemap_scale rendering signed_in check markdown growth suggestions content content_cost race polling polling_scale feeds feeds_growth feeds_month sources stories search spear spear_quality match report cluster cluster_chaos

.PHONY: install demo story test lint docs bench

install: .venv/installed $(if $(shell command -v npm),tests/apps/node_modules)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "webweft needs Python 3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable '.[dev]'
	@touch $@ .venv/runnable

tests/apps/node_modules: tests/apps/package.json
	cd tests/apps && npm install --silent --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

# The examples need none of the tools for development.
.venv/runnable: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable '.[js]'
	@touch $@

demo: .venv/runnable
	@$(BIN)/python examples/demo.py $(if $(DOMAIN),"$$DOMAIN")

story: .venv/runnable
	@$(BIN)/python examples/story.py

test: install
	$(BIN)/python -m compileall -q crawlers pipelines analysis webweft
	$(BIN)/pytest -q -n 4 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: install
	$(BIN)/python -m tests.reference

bench: install
	$(BIN)/python -m compileall -q crawlers pipelines analysis webweft
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done
