PYTHON ?= python3
# adelie and MLServer need Python 3.11 or 3.12.
PEER_PYTHON ?= $(PYTHON)
BENCHMARKS ?= fitting serving training scale survey
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
PIP := $(BIN)/python $(INSTALL) --constraint constraints.txt
# BLAS picks its own kernels and has one thread, and Python keeps its bytecode, for every contestant.
BENCH_ENV := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
	OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1

export DO_NOT_TRACK := 1
export ORT_DISABLE_TELEMETRY := 1

.PHONY: run compile test lint clients bench peers

run: .venv/.compiled
	$(BIN)/betahat serve

compile: .venv/.compiled

test: .venv/.dev .venv/.compiled
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Other projects' clients, for the tests of their protocols. Their pins clash with ours.
clients: .venv-clients/.done

.venv-clients/.done: tests/clients/requirements.txt
	$(PYTHON) -m venv .venv-clients
	.venv-clients/bin/python $(INSTALL) --requirement $<
	touch $@

# A package with a wrong answer fails the target, but the later ones still run.
bench: peers
	status=0; for package in $(BENCHMARKS); do \
		$(BENCH_ENV) $(BIN)/python -m benchmarks.$$package || status=1; \
	done; exit $$status

# A peer that cannot be installed here is reported as missing by the benchmarks, as are wrk and R's glmnet.
peers: .venv/.compiled .venv/.peers .venv-adelie/.done .venv-mlserver/.done

.venv/.peers: benchmarks/requirements/peers.txt .venv/.dev
	-$(PIP) --requirement $< && touch $@

.venv-%/.done: benchmarks/requirements/%.txt
	-$(PEER_PYTHON) -m venv --clear $(@D) && $(@D)/bin/python $(INSTALL) --requirement $< && touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

# The kernels and the bytecode are compiled once, so that neither a start nor the first fit waits for them.
.venv/.compiled: .venv/.run
	$(BIN)/python -m compileall -q app
	$(BIN)/betahat compile
	touch $@

.venv/.dev: .venv/.run
	$(PIP) --editable '.[dev]'
	touch $@
