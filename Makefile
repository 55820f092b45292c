PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
FAST := --numprocesses 2 --dist worksteal -m 'not slow and not containers and not wheel'
IMAGES = $(BIN)/python containers/images.py --tag='$(TAG)' --cuda='$(CUDA)'

.PHONY: install demo test test-slow test-wheel test-containers lint docs images push

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/askahead demo

test: .venv/.installed-dev
	$(BIN)/pytest $(FAST)

test-slow: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

test-wheel: .venv/.installed-dev
	$(BIN)/pytest -m wheel tests/install

test-containers: .venv/.installed-dev
	$(BIN)/pytest -m containers

docs: .venv/.installed
	$(BIN)/askahead schema > docs/askahead.schema.json
	{ sed '/^<!--/q' docs/spec.md && echo && $(BIN)/askahead schema --markdown; } > docs/spec.new
	mv docs/spec.new docs/spec.md

images: .venv/.installed
	$(IMAGES) build --base-image='$(BASE_IMAGE)' $(DOCKER_OPTIONS)

push: .venv/.installed
	$(IMAGES) push --registry='$(REGISTRY)' $(DOCKER_OPTIONS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@
