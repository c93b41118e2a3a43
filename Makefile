PYTHON ?= python3
CUDA := $(shell nvidia-smi >/dev/null 2>&1 && echo cuda)
comma := ,
# A strict editable install links each file, so it is made again whenever a folder gains or loses one.
FOLDERS := $(shell find bot engine export train -type d -not -name __pycache__)
EDITABLE := --config-settings editable_mode=strict --editable
DEV := .venv-dev/bin

.PHONY: run test pytest lint weights

run: .venv/installed
	@.venv/bin/emotone run

test: .venv-dev/installed
	$(MAKE) --jobs=2 lint pytest

pytest: .venv-dev/installed
	$(DEV)/pytest

lint: .venv-dev/installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

# Retrains the weights that ship: make weights NAME=small [DATA=folder]
weights: .venv-dev/installed
	for stage in $(if $(filter reader,$(NAME)),reader_base reader_rated) $(NAME); do \
		$(DEV)/emotone train $$stage --out runs/$$stage --resume $(if $(DATA),--data $(DATA)) || exit 1; \
	done
	rm -rf runs/$(NAME)-bundle
	$(DEV)/emotone export runs/$(NAME) --out runs/$(NAME)-bundle
	cp $(addprefix runs/$(NAME)/,run.json skeleton.onnx weights.safetensors) export/weights/$(NAME)/

.venv/installed: pyproject.toml $(shell find bot engine export train -type f -not -name '*.pyc')
	$(PYTHON) -m venv .venv
	rm -rf build/lib
	.venv/bin/pip install ".$(if $(CUDA),[cuda])"
	touch $@

.venv-dev/installed: pyproject.toml $(FOLDERS)
	$(PYTHON) -m venv .venv-dev
	$(DEV)/pip install --quiet torch==2.13.0 $(EDITABLE) ".[train,dev$(if $(CUDA),$(comma)cuda)]"
	touch $@
