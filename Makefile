PYTHON ?= python3
VENV ?= .venv
CORE ?= ansible-core
SEED ?= 1
TRIALS ?= 200
# More than there are cores, since the labs spend much of their time waiting.
WORKERS ?= 3
BIN := $(abspath $(VENV))/bin
# Ansible's tools find each other on PATH, and this clone must win over any installed copy.
RUN := PATH="$(BIN):$$PATH" ANSIBLE_COLLECTIONS_PATH="$(CURDIR)/collections"
IMPORTER := PATH="$(abspath $(VENV))/importer/bin:$$PATH"

.PHONY: demo test lint unit long benchmark accuracy docs picture dist clean

demo: $(VENV)/.linked
	$(RUN) railcheck demo </dev/null

test: lint unit

lint: $(VENV)/.development
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) PYTHONPATH="$(CURDIR)/tests/support/quick_start" ansible-lint --offline --strict </dev/null

# Compiled first, so that no test copies a folder while another writes bytecode into it.
unit: $(VENV)/.development
	$(RUN) python -m compileall -q plugins railcheck
	$(RUN) pytest --numprocesses $(WORKERS) --dist loadgroup $(TESTS)

long:
	$(MAKE) unit TESTS="-m long"

benchmark: $(VENV)/.development
	$(RUN) PYTHONPATH=collections:tests python tests/benchmark.py

accuracy: $(VENV)/.runtime
	@$(RUN) PYTHONPATH=collections:tests python -m accuracy --seed $(SEED) --trials $(TRIALS) $(TRIAL:%=--trial %) $(HEALTHY:%=--healthy %)

docs: $(VENV)/.development
	$(RUN) PYTHONPATH=collections:tests python tests/reference_docs.py
	$(RUN) PYTHONPATH=collections:tests python tests/report_schema.py

picture: $(VENV)/.development
	$(RUN) bin/railcheck demo </dev/null
	$(RUN) PYTHONPATH=collections:tests python tests/report_picture.py

# Galaxy requires the address of a repository, which galaxy.yml does not have.
dist: $(VENV)/.importer
	$(if $(REPOSITORY),,$(error Give the address of the repository, as in: make dist REPOSITORY=https://HOST/PATH))
	rm -rf dist
	mkdir -p dist/source
	git archive HEAD | tar -x -C dist/source
	echo "repository: $(REPOSITORY)" >>dist/source/galaxy.yml
	$(IMPORTER) ansible-galaxy collection build --output-path dist dist/source </dev/null
	rm -r dist/source
	cd dist && $(IMPORTER) python -m galaxy_importer.main *.tar.gz </dev/null

clean:
	rm -rf "$(VENV)" .ansible .*_cache

$(VENV)/.runtime: requirements.txt
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/pip" install --quiet -r requirements.txt "$(CORE)"
	touch $@

# With the environment activated, `railcheck` and `ansible-playbook railcheck.fabric.NAME` then run this clone.
$(VENV)/.linked: pyproject.toml $(VENV)/.runtime
	"$(BIN)/pip" install --quiet --no-deps --editable .
	touch $@

$(VENV)/.development: requirements-dev.txt $(VENV)/.runtime
	"$(BIN)/pip" install --quiet -r requirements-dev.txt "$(CORE)"
	touch $@

# It needs older versions of packages that the other tools use.
$(VENV)/.importer:
	$(PYTHON) -m venv "$(VENV)/importer"
	"$(VENV)/importer/bin/pip" install --quiet galaxy-importer -r requirements.txt
	touch $@
