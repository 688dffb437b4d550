# `make run` and `make test` need only Rust, make and a package manager: they install whatever else is missing.

CARGO ?= cargo
# `make run PROFILE=release` builds for longer and runs faster, and `PROFILE=dev` does the opposite.
PROFILE ?= quick
# The script that runs the public WS-BPEL suite, whose files are not part of this repository.
SUITE ?= ../shared/conformance/run.py
# The script that runs real projects of other engines, which are not part of it either.
FIELD ?= ../shared/conformance/field.py
# The archive of the W3C's suite for XQuery and XPath, which is not part of it either.
QT3 ?= ../shared/conformance/qt3.tar.xz
unexport QT3
VENV := .venv/bin
# The tests spend much of their time waiting, so there are more workers than cores.
PYTEST := $(VENV)/pytest tests --numprocesses $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2) --maxprocesses 8
BUILT := $(or $(CARGO_TARGET_DIR),target)
SCRIPT := PYTHONPATH=tests $(VENV)/python -m
ON_RELEASE := BATON_BIN=$(BUILT)/release/baton $(SCRIPT)

.PHONY: run test test-long lint format docs dist conformance simulate fuzz fuzz-api scale soak chaos activemq bridges
.PHONY: bench bench-files build build-tests build-dist release setup-run setup-test setup-activemq setup-bridges
.PHONY: conformance-qt3 conformance-bpel conformance-field
.NOTPARALLEL:

# Serves the example processes, whose files are in baton-files. ARGS go to `baton serve`.
run: export BATON_CONFIG ?= process-defs/endpoints.toml
run: setup-run
	$(CARGO) run --locked --profile $(PROFILE) -- serve --deploy process-defs --files baton-files $(ARGS)

# Runs the linters and every test but the long ones. ARGS go to pytest.
test: build-tests lint
	$(CARGO) test --locked --no-fail-fast
	npm --prefix web test --silent
	$(PYTEST) -m "not long" $(ARGS)

test-long: setup-test build
	$(PYTEST) -m long $(ARGS)

# The console's types are generated from the OpenAPI document of the binary, so they cannot be stale.
lint: setup-test build
	$(CARGO) fmt --all --check
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/python scripts/check_imports.py
	$(CARGO) run --locked --quiet -- openapi | npm --prefix web run --silent types
	npm --prefix web run --silent lint
	$(CARGO) clippy --locked --all-targets -- -D warnings

format: setup-test
	$(CARGO) fmt --all
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format
	npm --prefix web run --silent format

# Writes the pages of docs/reference that are generated from the binary. A test fails while one of them is stale.
docs: setup-test build
	$(SCRIPT) harness.manual_reference

# Builds dist/baton-VERSION-SYSTEM.tar.gz.
dist: build-dist
	@scripts/dist.sh $(BUILT)/dist/baton

conformance: conformance-qt3 conformance-bpel conformance-field

# Runs QT3, and fails unless 98% of its cases pass. CASES names the sets or cases to run.
ifneq ($(wildcard $(QT3)),)
conformance-qt3: setup-test
	QT3=$(abspath $(QT3)) $(CARGO) test --locked --test qt3 -- $(CASES)
else
conformance-qt3:
	@echo "Skipped: there is no $(QT3). Name the suite's archive with QT3=path/to/qt3.tar.xz."
endif

# Runs SUITE against a fresh server. The script gets the server's URL, then ARGS.
ifneq ($(wildcard $(SUITE)),)
conformance-bpel: setup-test build
	$(SCRIPT) harness.suite "$(SUITE)" $(ARGS)
else
conformance-bpel:
	@echo "Skipped: there is no $(SUITE). Name the suite's script with SUITE=path/to/run.py."
endif

# Checks and replays FIELD's projects, and fails below the thresholds in tests/harness/field.py.
ifneq ($(wildcard $(FIELD)),)
conformance-field: setup-test build
	$(SCRIPT) harness.field "$(FIELD)"
else
conformance-field:
	@echo "Skipped: there is no $(FIELD). Name the script of the real projects with FIELD=path/to/field.py."
endif

# Runs each of the two simulations for DURATION seconds, from SEED on.
SEED ?= $(shell date +%s)000
simulate: setup-run
	SEED=$(SEED) DURATION=$(or $(DURATION),600) $(CARGO) test --locked --profile $(PROFILE) \
		--workspace --test simulation -- --nocapture random

# Fuzzes each parser, or those whose name has TARGET in it, for DURATION seconds, from SEED on.
fuzz: setup-run
	SEED=$(SEED) DURATION=$(or $(DURATION),60) $(CARGO) test --locked --workspace --test fuzz -- --nocapture $(TARGET)

# Times the monitoring calls with a million instances stored, against a scan of them. It needs about 2 GB of disk.
scale: setup-test release
	$(ON_RELEASE) harness.scale $(ARGS)

# Loads a server for twelve minutes, and fails unless its database and memory level off.
soak: setup-test release
	$(ON_RELEASE) harness.soak $(ARGS)

# Runs schemathesis for longer than `make test-long` does, with its boundary cases and its sequences of calls.
fuzz-api: setup-test build
	API_EXAMPLES=100 API_PHASES=coverage,fuzzing,stateful $(VENV)/pytest tests/api/test_schemathesis.py $(ARGS)

# Runs 100,000 instances through 100 faults on three nodes, and checks the outcome. ARGS go to the script.
chaos: setup-test release
	$(ON_RELEASE) chaos $(ARGS)

# Runs the STOMP and JMS scenarios on Baton and on Debian's ActiveMQ. ARGS go to pytest.
activemq: setup-test setup-activemq build
	WITH_ACTIVEMQ=1 $(VENV)/pytest tests/broker/test_stomp_scenarios.py tests/jms/test_scenarios.py $(ARGS)

# Runs the bridge's scenarios against Debian's ActiveMQ and RabbitMQ. ARGS go to pytest.
bridges: setup-test setup-bridges build
	BRIDGE_PEERS="activemq rabbitmq" $(VENV)/pytest tests/connectors/test_bridge_scenarios.py $(ARGS)

# Measures growth, memory, neighbours and speed, and prints each target as met or missed. It needs a quiet machine.
# It goes on without a peer that cannot be installed, and says so.
bench: setup-test build-dist
	-@scripts/setup.sh bridges
	-@scripts/setup.sh engines
	BATON_BIN=$(BUILT)/dist/baton $(SCRIPT) bench $(ARGS)

# Streams a 1 GB file through a server, and reports its resident memory. ARGS go to the script.
bench-files: setup-test release
	$(ON_RELEASE) harness.file_bench $(ARGS)

# Together, since the crates alone form a chain that leaves cores idle.
build-tests: setup-run
	$(CARGO) build --locked --all-targets

build: setup-run
	$(CARGO) build --locked

release: setup-run
	$(CARGO) build --locked --release

build-dist: setup-run
	$(CARGO) build --locked --profile dist

setup-run setup-test setup-activemq setup-bridges: setup-%:
	@scripts/setup.sh $*
