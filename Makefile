# Each target makes the virtual environment and builds the kernels if it has to.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
KERNELS = $(wildcard skdeep/*.pyx $(addprefix skdeep/_engine/kernels/*.,pyx pxi h))
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test lint docs bench sanitize
.PRECIOUS: $(VENV)/.with-%

# make demo [IMAGES=<folder with a subfolder per class>] [ARGS="--shuffles 3"]
demo: $(VENV)/.with-image $(VENV)/.with-plot
	$(BIN)/python examples/demo.py $(if $(IMAGES),--images "$(IMAGES)") $(ARGS)

test: lint docs
	$(ONE_THREAD) $(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy

docs: $(VENV)/.with-dev
	$(BIN)/sphinx-build -W -E -q docs docs/_build

# make bench [ARGS="--quick"]. OpenBLAS is left to choose its best kernels.
bench: $(VENV)/.with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/methods.py $(ARGS)

sanitize: $(VENV)/.with-dev
	PYTHON="$(abspath $(BIN))/python" bash tests/sanitize.sh

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: $(KERNELS) setup.py pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

# The name finds the editable install above, so an extra costs no second build.
$(VENV)/.with-%: pyproject.toml | $(VENV)/.built
	$(BIN)/pip install -q "scikit-deep[$*]"
	touch $@
