# `make demo` and `make test` each create .venv with what they need.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install
TORCH := torch==2.13.0
CPU_INDEX := https://download.pytorch.org/whl/cpu
# pip compiles the native engine, so it runs again when these change.
BUILT_FROM := pyproject.toml CMakeLists.txt $(shell find native -type f)

.PHONY: demo test lint

demo: .venv/has-train
	$(BIN)/transduce demo

test: lint
	$(BIN)/pytest

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# On Linux, PyPI's PyTorch brings gigabytes of CUDA. So take a wheel that is already at hand, or
# else PyTorch's own CPU build if there is no GPU, and PyPI's only after those.
.venv/has-torch:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("transduce needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --quiet --no-index --no-deps $(TORCH) 2>/dev/null \
	|| { test "$$(uname)" = Linux && ! nvidia-smi >/dev/null 2>&1 \
	     && $(PIP) --no-deps --index-url $(CPU_INDEX) --timeout 10 --retries 0 $(TORCH); } \
	|| $(PIP) $(TORCH)
	touch $@

.venv/has-train: .venv/has-torch $(BUILT_FROM)
	$(PIP) --quiet --editable '.[train]' $(TORCH)
	touch $@

.venv/has-dev: .venv/has-torch $(BUILT_FROM)
	$(PIP) --quiet --editable '.[all,dev]' $(TORCH)
	touch $@ .venv/has-train
