# Use the active environment if it has every tool, and otherwise build .venv with uv.
ACTIVE_PYTHON := $(shell python -c "import importlib.util as u, sys; \
	all(map(u.find_spec, 'particlelab dvc papermill jupyterlab pytest ruff mypy'.split())) and print(sys.executable)" 2>/dev/null)
BIN := $(if $(ACTIVE_PYTHON),$(dir $(ACTIVE_PYTHON)),$(CURDIR)/.venv/bin/)
SETUP := $(if $(ACTIVE_PYTHON),,.venv/installed)
RUN := PATH="$(BIN):$$PATH"

PYTHON_VERSION := $(shell cat .python-version)
SYSTEM_UV := $(shell uv --version >/dev/null 2>&1 && echo uv)
UV := $(or $(SYSTEM_UV),.uv/bin/uv)
UV_SETUP := $(if $(SYSTEM_UV),,$(UV))

.PHONY: repro test public lab benchmark constraints

repro: $(SETUP)
	$(RUN) dvc repro

test: $(SETUP)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) python -m pytest

# The same stages on public/params.yaml. MIRROR=directory works without a connection.
public: $(SETUP)
	$(RUN) particlelab download $(if $(MIRROR),--mirror "$(MIRROR)")
	cp dvc.yaml public/dvc.yaml
	$(RUN) dvc repro public/dvc.yaml

lab: $(SETUP)
	$(RUN) jupyter lab notebooks

benchmark: $(SETUP)
	$(RUN) python benchmarks/run.py

constraints: | $(UV_SETUP)
	$(UV) pip compile pyproject.toml --all-extras --universal --upgrade --no-annotate --quiet \
		--custom-compile-command "make constraints" --output-file constraints.txt

# uv downloads that version of Python if the machine doesn't have it.
.venv/installed: .python-version pyproject.toml constraints.txt | $(UV_SETUP)
	test -d .venv/lib/python$(PYTHON_VERSION) || $(UV) venv --clear --python $(PYTHON_VERSION) .venv
	$(UV) pip install --python .venv --compile-bytecode --constraint constraints.txt \
		--editable ".[pipeline,cluster,test]"
	touch $@

# Run outside the checkout, where pyenv would demand the version in .python-version.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv
