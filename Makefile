PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test lock

run: .venv/run.installed
	@$(BIN)/remembot

demo: .venv/run.installed
	@$(BIN)/python -m tests.demo

test: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n 3 --dist worksteal

.venv/%.installed: requirements/%.txt pyproject.toml
	@echo "Installing into .venv (about a minute, once)"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes --no-deps --no-compile -r $<
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib || true  # as pip would, but on every core
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	@touch $@

# Needs uv. Run it after changing the dependencies in pyproject.toml.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml --group build -o requirements/run.txt
	$(COMPILE) pyproject.toml --group build --group test -c requirements/run.txt -o requirements/test.txt
