PYTHON ?= python3
CUDA := $(shell nvidia-smi >/dev/null 2>&1 && echo cuda)
comma := ,
# A strict editable install links each file, so it is made again whenever a folder gains or loses one.
FOLDERS := $(shell find bot engine export train -type d -not -name __pycache__)
EDITABLE := --config-settings editable_mode=strict --editable
DEV := .venv-dev/bin
MODEL_TESTS := tests/export $(addprefix tests/train/,graph evaluation papers generator/voice)

.PHONY: run test second-lane test-main test-models test-cluster pytest servers try-servers lint weights

run: .venv/installed
	@.venv/bin/emotone run

# Two lanes, a core each. A failure in one stops nothing else, so that one run shows them all.
test:
	$(MAKE) --jobs=2 .venv-dev/installed try-servers
	$(MAKE) --jobs=2 --keep-going test-main second-lane

second-lane:
	MAKEFLAGS= $(MAKE) --keep-going --assume-old=.venv-dev/installed lint test-models test-cluster

test-main: .venv-dev/installed
	$(DEV)/pytest $(addprefix --ignore=,$(MODEL_TESTS) tests/cluster)

test-models: .venv-dev/installed
	OMP_NUM_THREADS=1 $(DEV)/pytest $(MODEL_TESTS)

test-cluster: .venv-dev/installed servers
	OMP_NUM_THREADS=1 $(DEV)/pytest tests/cluster

# Every test, in one process.
pytest: .venv-dev/installed
	$(DEV)/pytest

# nats-server and PostgreSQL, which the tests start on loopback.
servers:
	bash tests/cluster/install_servers.sh

# A head start. If it fails, only test-cluster does.
try-servers:
	-$(MAKE) servers

lint: .venv-dev/installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

# Retrains the weights that ship: make weights NAME=small [DATA=folder]
RUN = runs/$(NAME)
weights: .venv-dev/installed
	$(DEV)/emotone train $(NAME) --out $(RUN) --resume $(if $(DATA),--data $(DATA))
	rm -rf $(RUN)-bundle
	$(if $(filter graph extractor finder,$(NAME)),,$(DEV)/emotone export $(RUN) --out $(RUN)-bundle)
	cp $(addprefix $(RUN)/,$(notdir $(wildcard export/weights/$(NAME)/*))) export/weights/$(NAME)/

.venv/installed: pyproject.toml $(shell find bot engine export train -type f -not -name '*.pyc')
	$(PYTHON) -m venv .venv
	rm -rf build/lib
	.venv/bin/pip install ".$(if $(CUDA),[cuda])"
	touch $@

.venv-dev/installed: pyproject.toml $(FOLDERS)
	$(PYTHON) -m venv .venv-dev
	$(DEV)/pip install --quiet torch==2.13.0 $(EDITABLE) ".[train,cluster,dev$(if $(CUDA),$(comma)cuda)]"
	touch $@
