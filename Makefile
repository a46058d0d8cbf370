PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-slow lint benchmark

demo: .venv/.installed
	$(BIN)/sim run drowsy_night_drive

test: .venv/.installed-test
	$(BIN)/pytest -q -n auto

test-slow: .venv/.installed-test
	$(BIN)/pytest -q -n 2 -m slow

lint: .venv/.installed-test .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.2.4 check

benchmark: .venv/.installed-test .venv/.installed-benchmark
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
