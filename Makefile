# Every target sets up what it needs in .venv; the machine needs only Python 3.11 or later, git and make.
# Most of the tests' time goes into starting Python, and a distribution's build does that faster than a plain one.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, tomllib' 2>/dev/null && echo /usr/bin/python3 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := -m pytest -n auto --maxprocesses 8 --dist loadgroup $(ARGS)
# Without cached bytecode, each of the tests' workers would compile all the tests again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-light test-oldest lint docs demo bench clean

# Coverage is not left to pytest-cov, which starts only after pytest has imported the plugin.
test: $(VENV)/.development
	$(BIN)/python -m compileall -q src tests/quick_start
	$(BIN)/python -m pytest -qq -n1 -p reprieve --noconftest tests/quick_start/load_plugin.py
ifdef COVERAGE
	rm -rf build/coverage
	$(BIN)/coverage run $(PYTEST)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report
else
	$(BIN)/python $(PYTEST)
endif

# The plugin leans on pytest's internals, so its own wheel is tried on the oldest and newest Python and pytest.
test-light test-oldest: test-light-oldest test-light-newest

test-light-%: $(VENV)/.development
	$(BIN)/python $(PYTEST) --light=$* tests/plugin tests/results/test_journal.py

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.development
	$(BIN)/python -m tests.reference

demo: $(VENV)/.product
	$(BIN)/python examples/demo.py

bench: $(VENV)/.development
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist

# An environment that is there keeps its Python: making it again with another would mix the two.
$(VENV)/.product: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --constraint requirements-dev.txt --editable .
	touch $@

$(VENV)/.development: $(VENV)/.product requirements-dev.txt
	$(INSTALL) --requirement requirements-dev.txt
	touch $@
