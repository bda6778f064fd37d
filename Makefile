PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $$(scripts/find_python.sh $(PYTHON_VERSION))
FACES ?= ../shared/data/faces
HANDWRITING ?= $(FACES)/../handwriting
PYTEST_WORKERS ?= 2
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --constraint requirements.lock --no-require-hashes
# uv unpacks the development environment's gigabytes several times faster than pip.
UV_INSTALL := $(BIN)/uv pip install --python $(BIN)/python --system-certs --constraints requirements.lock
# uv compiles no bytecode, so without a cache every process would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE
# xdist would run the files with the fewest tests last, and those are the longest end-to-end scenarios.
PYTEST = $(BIN)/pytest --numprocesses $(PYTEST_WORKERS) --dist loadfile --no-loadscope-reorder $(PYTEST_FLAGS)
NODE_TEST := node --test "tests/client/web/*.test.js"

VENV_STAMP := .venv/.created
SERVER_STAMP := .venv/.server-installed
DEV_STAMP := .venv/.dev-installed
GRAPH_INPUTS := $(shell find ml -name '*.py' -o -name manifest.json -o -name '*.safetensors')

ifeq ($(shell $(BIN)/python --version 2>/dev/null | grep -F ' $(PYTHON_VERSION).'),)
VENV_FLAGS := --clear
.PHONY: $(VENV_STAMP)
endif

# A development environment has PyTorch. Otherwise a build that must export installs its own copy.
ifeq ($(wildcard $(DEV_STAMP))$(VENV_FLAGS),$(DEV_STAMP))
DEMO_STAMP := $(DEV_STAMP)
BUILD_FLAGS := --no-build-isolation
else
DEMO_STAMP := $(SERVER_STAMP)
BUILD_FLAGS := --build-constraint requirements.lock
endif

.PHONY: install demo test test-fast test-postgresql coverage lint wheel check-wheel lock
.PHONY: benchmark benchmark-clients client-wheel translations

# Everything else works without npm, so a failure here only warns.
INSTALL_WEB_RUNTIME := LMS_FER_DATA_DIR=.data/install $(BIN)/lms-fer install-web-runtime || true

install: $(DEV_STAMP)
	@$(INSTALL_WEB_RUNTIME)

demo: $(DEMO_STAMP)
	@$(INSTALL_WEB_RUNTIME)
	$(BIN)/lms-fer demo $(if $(PORT),--port $(PORT))

$(VENV_STAMP): requirements.lock
	@python=$(PYTHON) && "$$python" -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet $(shell grep -o '^pip==[0-9.]*' requirements.lock)
	touch $@

$(SERVER_STAMP): $(VENV_STAMP) pyproject.toml $(GRAPH_INPUTS)
	@echo "Installing. If the graphs must be exported, this takes a few minutes."
	$(PIP_INSTALL) --build-constraint requirements.lock --editable .
	touch $@

$(DEV_STAMP): $(VENV_STAMP) pyproject.toml
	$(PIP_INSTALL) --quiet uv
	$(UV_INSTALL) --group build
	$(UV_INSTALL) --no-build-isolation-package lms-fer --reinstall-package lms-fer --editable '.[dev]'
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --engine-strict

test: install node_modules/.package-lock.json
	$(NODE_TEST)
	$(PYTEST)

test-fast: install
	$(NODE_TEST)
	$(PYTEST) -m 'not e2e and not slow'

test-postgresql: install
	$(PYTEST) --postgresql -m 'database and not e2e and not slow' --ignore tests/ml --ignore tests/client

coverage: PYTEST_FLAGS += --cov --cov-report term --cov-report html
coverage: test

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	LMS_FER_DATA_DIR=.data/lint $(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

wheel: $(VENV_STAMP)
	rm -f dist/lms_fer-*.whl
	$(BIN)/pip wheel --no-deps $(BUILD_FLAGS) --config-settings require-web-runtime=true --wheel-dir dist .

check-wheel: install
	$(MAKE) wheel
	scripts/check_wheel.sh

# Needs uv. LOCK_FLAGS=--upgrade moves every package to its latest release.
lock:
	uv pip compile --quiet pyproject.toml --all-extras --group build --group gpu --group installer \
		--universal --python-version $(PYTHON_VERSION) --generate-hashes --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock $(LOCK_FLAGS)

benchmark: install benchmarks/.peer/.installed benchmarks/.rapidocr/.installed
	$(BIN)/python -m benchmarks.lessons --seed-count 30
	$(BIN)/python benchmarks/alerts.py --data $(FACES)/wacv2016.parquet
	$(BIN)/python -m benchmarks.early_warning
	$(BIN)/python -m benchmarks.handwriting --peer-python benchmarks/.rapidocr/bin/python --data $(HANDWRITING)
	$(BIN)/python -m benchmarks.commands --data $(FACES)/london.parquet
	$(BIN)/python benchmarks/frame_cost.py --peer-python benchmarks/.peer/bin/python --data $(FACES)/london.parquet
	$(BIN)/python -m benchmarks.worker --data $(FACES)/london.parquet
	$(BIN)/python -m benchmarks.retention
	$(BIN)/python -m benchmarks.reports
	$(BIN)/python -m benchmarks.load --data $(FACES)/london.parquet --seconds 180 --snapshots 50000
	$(BIN)/python -m benchmarks.video --peer-python benchmarks/.peer/bin/python --data $(FACES)/london.parquet \
		--peer-seconds 60 --gallery-seconds 10

benchmark-clients: install
	$(BIN)/python -m benchmarks.clients.agreement --data $(FACES)
	$(BIN)/python -m benchmarks.clients.speed --data $(FACES)
	$(BIN)/python -m benchmarks.clients.memory
	$(BIN)/python -m benchmarks.clients.overlay

client-wheel: install
	$(BIN)/pip wheel --no-deps --no-build-isolation --wheel-dir dist client/desktop

# `fer` needs TensorFlow, and so an older Python.
benchmarks/.peer/.installed: PYTHON_VERSION := 3.12
benchmarks/.%/.installed: benchmarks/%-requirements.txt
	@python=$$(scripts/find_python.sh $(PYTHON_VERSION)) && "$$python" -m venv --clear $(@D)
	$(@D)/bin/pip install --requirement $<
	touch $@

# Needs GNU gettext. Run it, translate what is new in django.po, and run it again.
translations: install
	cd lms_fer && ../$(BIN)/lms-fer makemessages --locale vi --no-location --no-obsolete
	cd lms_fer && ../$(BIN)/lms-fer compilemessages
