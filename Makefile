PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TORCH := build/torch
TRITON := build/triton
SPHINX := build/sphinx
READY := $(VENV)/.installed
# Tests start hundreds of processes, each of which would otherwise compile the package again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m pytest -n 2 --dist loadfile

.PHONY: setup lab test test-slow test-drivers test-torch test-triton test-stand-in test-install lint docs reference built-ins clean

setup: $(READY)

# Installing builds the JupyterLab extension, so a change to its sources installs again.
$(READY): pyproject.toml labextension/package.json $(shell find labextension/src labextension/style -type f)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

lab: setup
	$(BIN)/workbench lab $(ARGS)

test: setup
	$(PYTEST) $(ARGS)

test-slow: setup
	$(PYTEST) -m slow $(ARGS)

test-drivers: setup
	.ci/with-drivers $(PYTEST) -m drivers tests/drivers $(ARGS)

# Kept out of .venv, so that the other tests see what a user without torch has.
$(TORCH)/torch: | setup
	$(BIN)/python -m pip install --quiet --target $(TORCH) 'torch==2.13.0'

test-torch: setup $(TORCH)/torch
	PYTHONPATH=$(abspath $(TORCH)) $(PYTEST) -m torch tests/torch $(ARGS)

# The oldest release that is supported, and the newest. They too are kept out of .venv.
$(TRITON)/oldest/triton: | setup
	$(BIN)/python -m pip install --quiet --target $(@D) 'triton==3.6.*'

$(TRITON)/newest/triton: | setup
	$(BIN)/python -m pip install --quiet --target $(@D) 'triton>=3.6,<4'

test-triton: setup $(TRITON)/oldest/triton $(TRITON)/newest/triton
	PYTHONPATH=$(abspath $(TRITON)/newest) $(PYTEST) -m triton tests/triton $(ARGS)
	PYTHONPATH=$(abspath $(TRITON)/oldest) $(PYTEST) -m triton tests/triton $(ARGS)

test-stand-in: setup
	.ci/with-stand-in hip $(PYTEST) -m stand_in tests/stand_in $(ARGS)
	.ci/with-stand-in cuda $(PYTEST) -m stand_in tests/stand_in/test_streams.py $(ARGS)

test-install: setup
	$(BIN)/python -m pytest -m install tests/install tests/browser $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(abspath $(BIN)):$$PATH" npm --prefix labextension run --silent check

# The site needs only the extra `docs`. Installing the package too would build the extension.
$(SPHINX)/.installed: pyproject.toml
	test -x $(SPHINX)/bin/pip || $(PYTHON) -m venv $(SPHINX)
	$(SPHINX)/bin/python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["optional-dependencies"]["docs"], sep="\n")' <$< >$(SPHINX)/requirements.txt
	$(SPHINX)/bin/python -m pip install --quiet --no-compile --requirement $(SPHINX)/requirements.txt
	touch $@

docs: $(SPHINX)/.installed
	rm -rf build/site
	$(SPHINX)/bin/python scripts/build_site.py build/site
	@echo "Open build/site/index.html in a browser."

reference: setup
	$(BIN)/python scripts/write_reference.py

built-ins: setup
	$(BIN)/python scripts/ship_built_ins.py $(ARGS)

clean:
	rm -rf $(VENV) build dist .*_cache .hypothesis labextension/node_modules labextension/lib labextension/dist
