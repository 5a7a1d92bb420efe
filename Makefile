PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test test-slow lint docs

demo: $(READY)
	$(BIN)/labscout demo

test: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal

test-slow: $(READY)
	$(BIN)/pytest -n 2 -m slow --timeout 900

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

docs: $(READY)
	$(BIN)/python docs/generate.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
