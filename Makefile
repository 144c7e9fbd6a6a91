# Every target sets up what it needs, in .venv. It takes Python 3.11 or later and a C compiler.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
COPY_JARS = mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory=$(abspath $@)
SPARK = $(shell $(BIN)/python -c 'import importlib.metadata as found; print(found.version("pyspark"))')
KERNEL := $(wildcard $(addprefix src/countmin/_kernel/*/*.,pyx pxd h))

.PHONY: demo quick test lint docs bench everything kafka clean

demo: $(VENV)/.built
	$(BIN)/python examples/demo.py

quick: $(VENV)/.extra-test
	$(BIN)/python -m pytest --quiet --numprocesses auto $(addprefix --ignore tests/,server kafka clusters) $(ARGS)

test: $(VENV)/.extra-test
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter-out %.h,$(KERNEL))
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy --strict
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist .ci/stubtest-allowlist countmin._kernel

docs: $(VENV)/.built
	$(BIN)/python docs/make_reference.py > docs/reference.md

bench: $(addprefix $(VENV)/.extra-,bench test spark connect dask kafka)
	$(BIN)/python -m bench $(ARGS)

# With these, `make test` also tests Kafka, Spark, Dask and the dashboard, where it finds Java and a browser.
everything: kafka $(VENV)/spark-jars $(addprefix $(VENV)/.extra-,test lint spark connect dask browser)

# It takes Maven. The tests start their own broker from these jars.
kafka: $(VENV)/.extra-kafka $(VENV)/kafka

$(VENV)/kafka: tests/kafka/pom.xml | $(BIN)/python
	rm -rf $@
	$(COPY_JARS)

$(VENV)/spark-jars: tests/kafka/spark.xml $(VENV)/.extra-spark
	rm -rf $@
	$(COPY_JARS) -Dspark=$(SPARK) -Dscala=$(if $(filter 3.%,$(SPARK)),2.12,2.13) \
		-DincludeGroupIds=org.apache.spark,org.apache.kafka,org.apache.commons

clean:
	rm -rf $(VENV) build dist src/*.egg-info src/countmin/_kernel/*/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: pyproject.toml setup.py $(KERNEL) | $(BIN)/python
	@echo "Building countmin; the first time takes over a minute."
	@$(INSTALL) --editable .
	@touch $@

# Installing `.[extra]` would compile the kernel again, so this installs the extra's packages alone.
$(VENV)/.extra-%: $(VENV)/.built constraints.txt
	@echo "Installing the packages of the extra '$*'."
	@$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	@$(INSTALL) --requirement $@.txt
	@touch $@
