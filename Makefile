PYTHON ?= python3
VENV ?= .venv
# On Linux, PyPI's torch is a CUDA build of several GB. For the CPU one:
#   make setup TORCH="torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu"
TORCH ?= torch==2.13.0
# Other versions trace other nodes, which would make every blueprint stale.
EXPORTER ?= onnx==1.24.0 onnx-ir==1.2.0 onnxscript==0.7.2
WORKERS ?= 2

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n $(WORKERS) --dist loadgroup
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo setup test test-quick test-integration lint format blueprints benchmarks release

demo: $(VENV)/.base  ## Find the speech in a built-in clip, with a ready model and no PyTorch
	$(BIN)/speechzoo detect src/speechzoo/data/speech.flac

setup: $(VENV)/.dev

test: setup
	$(PYTEST) $(ARGS)

test-quick: setup  ## Only the tests that export nothing
	$(PYTEST) -m "not slow and not integration" $(ARGS)

test-integration: setup  ## What needs outside data, a download or another environment
	$(PYTEST) -m "integration or outside_data" $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

blueprints: setup  ## Rebuild the ready models' graphs. ARGS=--check only fails if they are stale
	OMP_NUM_THREADS=1 $(BIN)/python scripts/blueprints.py $(ARGS)

benchmarks: setup  ## Rewrite docs/benchmarks.md
	$(BIN)/python -m benchmarks

release: setup  ## HF_NAMESPACE=OWNER make release [ARGS="--dry-run --allow-noncommercial"]
	$(BIN)/python scripts/release.py $(ARGS)

$(VENV)/.base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(PIP) $(TORCH)
	$(PIP) $(EXPORTER) --editable ".[export,reference,media,datasets,plot,cluster,dev]"
	$(PIP) --no-deps nisqa==2.0.post2 openai-whisper==20250625
	touch $@
