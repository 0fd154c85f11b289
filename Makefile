# The stages take COMP=RECIPE|FILE.toml, DATA=DIR, PRESET=NAME, WORK=DIR and ARGS="more flags".
# With no COMP, a stage goes on with the run that was last used here.

# The tested versions of gensim and numba have wheels for Python 3.11 to 3.13.
SUITS = -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python; do \
	$$python $(SUITS) 2> /dev/null && echo $$python && break; done)
new_venv = test -x $(1)/bin/python || { \
	{ test -n "$(PYTHON)" && $(PYTHON) $(SUITS); } || { \
		echo "pairstack needs Python 3.11, 3.12 or 3.13: gensim has no wheel for a later one." \
			"Install one, or name it with PYTHON=." >&2; exit 1; }; \
	$(PYTHON) -m venv $(1); }

BIN := .venv/bin
READY := .venv/installed
FOLDERS := competition features nets stacking report api web cli

# DATA and WORK are common names in the environment (WORK is set on most clusters), so only
# values from the command line count.
given = $(if $(filter command line,$(origin $(1))),$(if $($(1)),$(2) "$($(1))"))
FLAGS = $(call given,DATA,--data) $(call given,PRESET,--preset) $(call given,WORK,--work) $(ARGS)

.DEFAULT_GOAL := run
.PHONY: run setup features oof blend report test test-lowest lint bench gpu-check reproduce help

run: $(READY) ## All stages, to a submission; the demo unless COMP is given
	@$(BIN)/pairstack run $(or $(call given,COMP),demo) $(FLAGS)

setup: $(READY) ## Create .venv with the tested versions

features: $(READY) ## Compute the handcrafted features
	@$(BIN)/pairstack features $(call given,COMP) $(FLAGS)

oof: $(READY) ## Train the members and predict out of fold
	@$(BIN)/pairstack oof $(call given,COMP) $(FLAGS)

blend: $(READY) ## Stack, blend and write the submission
	@$(BIN)/pairstack blend $(call given,COMP) $(FLAGS)

report: $(READY) ## Write the run's report, one HTML file
	@$(BIN)/pairstack report $(call given,COMP) $(FLAGS)

test: $(READY) ## Run the tests
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

test-lowest: ## Run the tests on the lowest versions of the libraries that notebooks' images hold
	@$(call new_venv,.venv-lowest)
	.venv-lowest/bin/python -m pip install --constraint constraints-lowest.txt \
		$$(grep '^torch==' constraints.txt) --editable '.[dev]'
	.venv-lowest/bin/pytest -q -n auto --maxprocesses 4 $(ARGS)

# mypy cannot follow an editable install's mapping of folders, so it gets links to them.
lint: $(READY) ## Run ruff on everything and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p .typecheck/pairstack
	@for folder in $(FOLDERS); do ln -sfn ../../$$folder .typecheck/pairstack/$$folder; done
	MYPYPATH=.typecheck $(BIN)/mypy -p pairstack

bench: $(READY) ## Run the speed benchmarks; DATA holds bq/ and semeval2017/
	@for name in features nets blend scale; do \
		$(BIN)/python benchmarks/$$name.py $(call given,DATA,--data) || exit; done

gpu-check: $(READY) ## The GPU's tests, benchmarks and a whole run, in ten minutes
	$(BIN)/python benchmarks/gpu_check.py $(call given,DATA,--data) $(ARGS)

reproduce: $(READY) ## Rerun the papers' tables and the published submissions; many hours
	$(BIN)/python benchmarks/papers.py $(call given,DATA,--data) $(call given,WORK,--work) $(ARGS)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-11s %s\n", $$1, $$2}' Makefile

# A torch that .venv can import already is kept, whatever its version or build.
$(READY): pyproject.toml constraints.txt
	@$(call new_venv,.venv)
	@if $(BIN)/python -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))'; \
		then grep -v '^torch==' constraints.txt; else cat constraints.txt; fi > .venv/constraints.txt
	$(BIN)/python -m pip install --constraint .venv/constraints.txt --editable '.[dev]'
	@touch $@
