# Every target sets up what it needs in .venv; only Python 3.11+ and make are assumed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready
CHECKOUT ?= .
PORT ?= 8000
SEEDS ?= 101 102 103 104 105
# Kernels are started as "python", which must be the one in .venv.
export PATH := $(BIN):$(PATH)
# Tests run side by side, on one thread each.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
PYTEST_PARALLEL := $(ONE_THREAD) "$(BIN)/pytest" -q --numprocesses logical --maxprocesses 8

.DEFAULT_GOAL := help
.PHONY: help book test lint test-unit test-notebooks test-site test-models test-install
.PHONY: record format
.PHONY: overflow serve lab refresh data mutants reseed rerun vary quotes bench bench-models pdf pins clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-15s %s\n", $$1, $$2}' Makefile

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check uv
	"$(BIN)/uv" pip install --quiet --compile-bytecode --python "$(BIN)/python" \
		-r requirements.txt -e .
	touch $@

book: $(READY) ## Execute the chapters and build the site in _build/html
	rm -rf _build/html _build/colab _build/.doctrees
	BOOK_REUSE=$(REUSE) "$(BIN)/jupyter-book" build . --all -W -n --keep-going -q
	@echo "Open file://$(CURDIR)/_build/html/index.html"

serve: $(READY) _build/html/index.html ## Serve the site to this machine, on PORT
	"$(BIN)/python" -u -m http.server $(PORT) --bind 127.0.0.1 --directory _build/html

test: lint quotes test-unit test-notebooks ## Run lint, quotes, test-unit and test-notebooks

lint: $(READY) ## Run ruff on all code and chapters, and mypy on attnlib
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/python" -m tools.notebooks.lint $(NOTEBOOKS)
	"$(BIN)/mypy"

format: $(READY) ## Let ruff reformat all code, that of the chapters too
	"$(BIN)/ruff" format .
	"$(BIN)/python" -m tools.notebooks.lint --fix $(NOTEBOOKS)

test-unit: $(READY) ## Run the unit tests and doctests
	$(PYTEST_PARALLEL) --dist worksteal \
		--doctest-modules attnlib tests README.md --doctest-glob README.md \
		--ignore attnlib/models --ignore tests/book --ignore tests/models --ignore tests/install

test-notebooks: $(READY) ## Re-run the chapters and compare their outputs (nbval)
	$(PYTEST_PARALLEL) --dist loadscope --no-loadscope-reorder \
		--nbval $(or $(NOTEBOOKS:.md=.ipynb),book/)

test-site: $(READY) _build/html/index.html ## Test the site and JupyterLab in Chromium
	$(PYTEST_PARALLEL) --dist worksteal tests/book

_build/html/index.html: _config.yml _toc.yml $(shell find book attnlib tools -type f ! -path '*/.*' ! -name '*.pyc')
	$(MAKE) book

# pip and not uv: where a CPU build of torch is configured, it is pip that knows.
.venv/.models: $(READY) requirements-models.txt
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check -r requirements-models.txt
	touch $@

test-models: .venv/.models ## Test capture on real models (installs torch, downloads models)
	"$(BIN)/pytest" -q tests/models

test-install: $(READY) ## Test attnlib from a wheel, from git and on the oldest dependencies
	"$(BIN)/pytest" -q tests/install

# In a container the only user is often root, whom Jupyter would refuse.
lab: $(READY) ## Open the book in JupyterLab
	"$(BIN)/jupyter" lab --allow-root --LabApp.default_url=/lab/tree/book/intro.ipynb

refresh: $(READY) ## Generate the notebooks from the text, with their outputs
	BOOK_REUSE=$(REUSE) "$(BIN)/python" -m tools.notebooks.refresh $(NOTEBOOKS)

data: .venv/.models ## Regenerate book/data from the real models, or only PARTS
	"$(BIN)/python" -m tools.data.make_data $(PARTS)

mutants: $(READY) ## Plant errors in attnlib; a check in a chapter must catch each
	$(ONE_THREAD) "$(BIN)/python" -m tools.checks.mutants $(MUTANT)

reseed: $(READY) ## Run every chapter with five other seeds
	$(ONE_THREAD) SEEDS="$(SEEDS)" "$(BIN)/python" -m tools.checks.variants reseed $(NOTEBOOKS)

rerun: $(READY) ## Run every chapter, then each cell again; it must print the same
	$(ONE_THREAD) "$(BIN)/python" -m tools.checks.variants rerun $(NOTEBOOKS)

vary: $(READY) ## Run every chapter with the values in its "# try" comments
	$(ONE_THREAD) "$(BIN)/python" -m tools.checks.variants vary $(NOTEBOOKS)

quotes: $(READY) ## Compare the numbers that the prose quotes with the stored outputs
	"$(BIN)/python" -m tools.checks.quotes

# rmtool is GPL and serves only as a peer, so it stays out of .venv.
bench: .venv/.models ## Time attnlib beside its peers (installs torch), for the appendix
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --target _build/peers \
		--no-deps -r benchmarks/requirements.txt
	PYTHONPATH=_build/peers "$(BIN)/python" -m benchmarks.run

bench-models: .venv/.models ## Time capture and budgets beside a model's forward pass
	"$(BIN)/python" -m benchmarks.run bench-models

pdf: $(READY) _build/html/index.html ## Print the whole book as one PDF (needs Chromium)
	"$(BIN)/python" -m tools.site.pdf

overflow: $(READY) _build/html/index.html ## List the formulas and tables too wide for a phone
	"$(BIN)/python" -m tools.site.overflow $(PAGES)

pins: $(READY) ## Resolve requirements.in and pyproject.toml into requirements.txt
	"$(BIN)/uv" pip compile --quiet pyproject.toml requirements.in --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make pins" \
		-o requirements.txt

record: $(READY) ## Record the release in CHECKOUT, once its site is built, in tests/release
	"$(BIN)/python" -m tests.release.record "$(CHECKOUT)"

clean: ## Remove what was built, but not .venv
	rm -rf _build
