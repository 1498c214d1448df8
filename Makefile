# Each target sets up what it needs in .venv. Only Python 3.11+ is assumed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds lint peers clean

demo: .venv/.has-core
	$(BIN)/ngramkit demo

test: .venv/.has-test
	$(BIN)/python -m pytest

# The same tests, with every index in every kernel checked.
test-bounds: .venv/.has-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The toolkits that some tests and the benchmark compare with. KenLM needs a C++ compiler.
peers: .venv/.has-peers

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ngramkit needs Python 3.11+: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
