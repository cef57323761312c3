# Every target sets up what it needs in $(VENV), and rebuilds ortlet when its native sources have changed.

PYTHON ?= python3
VENV ?= .venv
TESTS ?= --numprocesses=auto --maxprocesses=4 --dist=worksteal
RACE ?= run conv_chain mobilenet_v2 mobilenet_v3 resnet18
FUZZ_SECONDS ?= 600

BIN := $(VENV)/bin
MADE := $(VENV)/made
PIP := $(BIN)/python -m pip install -qq
CROSS := PYTHON=$(abspath $(BIN))/python tools/cross.sh
CHECK_WHEEL := -m tests.packaging.check_wheel
CORPUS := -m pytest -q -p no:cacheprovider tests/test_corpus.py -k 'replayed and path'
SANITIZED := $(BIN)/python -m tests.robustness.sanitized
KERNEL_TESTS := $(BIN)/python -m pytest -q tests/kernels -k
# Folders are listed too: removing a file changes its folder's time.
NATIVE := $(shell find cython_kernels)
C_FILES = $(shell find cython_kernels tests -name '*.[ch]' -o -name '*.inc')
CYTHON_FILES = $(shell find cython_kernels tests -name '*.pyx' -o -name '*.pxi' -o -name '*.pxd')

.PHONY: help demo test test-slow bench bench-record lint format generate docs dist clean
.PHONY: test-arm test-aarch64 test-armv7 test-x86 test-installs test-reduced build-macos build-musl build-android audit
.PHONY: fuzz fuzz-guided test-sanitized test-races soak
.NOTPARALLEL: # two pips must not write to one environment

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /make \1:/p' Makefile | awk -F: '{ printf "%-20s%s\n", $$1, $$2 }'

# The path goes through the environment, unexpanded, so that no character in it means anything to make or the shell.
unexport MODEL
demo: export DEMO_MODEL := $(value MODEL)
demo: $(MADE)/ortlet ## convert and run a small network, or MODEL=my.onnx
	@$(BIN)/python examples/demo/demo.py $${DEMO_MODEL:+"--model=$$DEMO_MODEL"} $(INPUTS)

test: $(MADE)/ortlet $(MADE)/group-test ## run the tests, or only TESTS="tests/ops -k conv"
	$(BIN)/python -m pytest $(TESTS)

test-slow: $(MADE)/ortlet $(MADE)/group-test ## exchange the larger real models with onnxruntime
	$(BIN)/python -m pytest tests/apps -m slow

fuzz: $(MADE)/ortlet $(MADE)/group-sanitizers ## damaged files and extreme graphs under ASan and UBSan; TRIALS="--count 500" for a few
	$(SANITIZED) address -m tests.robustness.damaged corpus $(TRIALS)
	$(SANITIZED) address -m tests.robustness.damaged operators --count 30000 $(TRIALS)
	$(SANITIZED) address -m tests.robustness.damaged onnx --count 10000 $(TRIALS)
	$(SANITIZED) address -m tests.robustness.poisoned $(TRIALS)
	$(SANITIZED) address -m tests.robustness.extreme $(TRIALS)

# gcc's sanitizer hides coverage from atheris, so it only reruns the inputs that were kept.
fuzz-guided: $(MADE)/ortlet $(MADE)/group-sanitizers ## coverage-guided fuzzing of loading and of the config parser, for FUZZ_SECONDS each
	$(BIN)/python -m tests.robustness.guided model -max_total_time=$(FUZZ_SECONDS)
	$(SANITIZED) address -m tests.robustness.guided model -runs=0
	$(BIN)/python -m tests.robustness.guided config -max_total_time=$(FUZZ_SECONDS)

test-sanitized: $(MADE)/ortlet $(MADE)/group-sanitizers ## the operators' tests under ASan and UBSan, with red zones around each value
	$(SANITIZED) address -m pytest -q -p tests.robustness.red_zones --capture=sys tests/ops tests/robustness/test_run_time.py

test-races: $(MADE)/ortlet $(MADE)/group-sanitizers ## the tests that use threads, under ThreadSanitizer
	$(SANITIZED) thread -m pytest -q --capture=sys tests/runtime tests/ops tests/api -k 'thread or concurrent or parallel'

soak: $(MADE)/ortlet $(MADE)/group-test ## 100,000 calls and 1,000 sessions, across threads and forks, in flat memory
	$(BIN)/python -m tests.robustness.soak

bench: $(MADE)/ortlet $(MADE)/openvino ## race other runtimes; RACE=--help lists the options
	$(BIN)/python -m tests.benchmarks.race $(RACE)

bench-record: $(MADE)/ortlet $(MADE)/openvino ## run every race, and store the figures that the manual shows
	$(BIN)/python -m tests.benchmarks.record

# cython-lint starts pycodestyle by name.
lint: export PATH := $(abspath $(BIN)):$(PATH)
lint: $(MADE)/group-lint ## check style and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@echo cython-lint && $(BIN)/cython-lint $(CYTHON_FILES)
	@echo clang-format && $(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/mypy

format: $(MADE)/group-lint ## format Python and C
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@echo clang-format && $(BIN)/clang-format -i $(C_FILES)

generate: ## rewrite the files that follow from manifest.toml and from the operators
	$(BIN)/python tools/generate.py

docs: $(MADE)/ortlet $(MADE)/group-docs ## build the manual into site/
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

dist: $(MADE)/group-dist ## build both sdists and both wheels into dist/
	$(BIN)/python -m build --outdir dist .
	$(BIN)/python -m build --outdir dist full

test-arm: wheel-aarch64 ## cross-build the aarch64 wheel, and run a few models under qemu
	$(CROSS) run aarch64 cortex-a53 $(CHECK_WHEEL)
	$(CROSS) run aarch64 max $(CHECK_WHEEL)

test-aarch64: wheel-aarch64 $(MADE)/ortlet $(MADE)/group-test ## the corpus and the kernels with NEON, dotprod and i8mm
	$(CROSS) run aarch64 cortex-a53 $(CORPUS)
	$(CROSS) run aarch64 neoverse-n1 $(CORPUS)
	$(CROSS) run aarch64 max $(CORPUS)
	$(KERNEL_TESTS) 'cortex-a53 or neoverse-n1 or newest-arm'

test-armv7: wheel-armv7l $(MADE)/ortlet $(MADE)/group-test ## the same on 32-bit Arm, with and without NEON
	$(CROSS) run armv7l cortex-a7 $(CORPUS)
	$(CROSS) run armv7l cortex-a7 -m pytest -q -p no:cacheprovider tests/robustness/test_sizes.py
	$(CROSS) run armv7l cortex-a7 -m tests.robustness.damaged corpus --count 1000
	$(CROSS) run armv7l cortex-a9,neon=off $(CHECK_WHEEL)
	$(KERNEL_TESTS) 'cortex-a7 or without-neon'

test-x86: $(MADE)/ortlet $(MADE)/group-test ## the corpus on a Nehalem and a Haswell
	$(CROSS) run x86_64 Nehalem $(CORPUS)
	$(CROSS) run x86_64 Haswell $(CORPUS)

test-installs: $(MADE)/ortlet $(MADE)/group-test $(MADE)/group-uv ## install sdists, wheels and a git URL with pip and uv
	$(BIN)/python -m pytest -q tests/packaging/installs.py

test-reduced: $(MADE)/ortlet $(MADE)/group-bench ## build, check and time reduced wheels for three real models
	$(BIN)/python -m tests.packaging.reduced_wheels

build-macos: $(MADE)/group-zig wheel-macos ## compile and link for macOS arm64, with zig

build-musl: $(MADE)/group-zig wheel-musl-x86_64 wheel-musl-aarch64 ## compile and link for musl, with zig

build-android: ## compile the kernels for Android, with clang
	$(CROSS) android

audit: dist $(MADE)/group-audit ## check the wheel against the stable ABI and manylinux, and cibuildwheel's settings
	$(BIN)/abi3audit --strict --summary dist/ortlet-*.whl
	$(BIN)/auditwheel show dist/ortlet-*.whl
	for p in linux macos android; do $(BIN)/cibuildwheel --platform $$p --print-build-identifiers || exit; done

clean: ## remove all that was built or installed
	rm -rf $(VENV) build dist site full/build minimal/*.egg-info full/*.egg-info minimal/ortlet/*.so

wheel-aarch64: build/cross/arm64.done
wheel-armv7l: build/cross/armhf.done
wheel-aarch64 wheel-armv7l wheel-macos wheel-musl-x86_64 wheel-musl-aarch64: wheel-%: $(MADE)/group-cross
	$(CROSS) wheel $*

build/cross/%.done:
	tools/sysroot.sh $* build/cross/$*
	@touch $@

# Dependency groups need pip 25.1.
$(MADE)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ortlet needs Python 3.11+: set PYTHON to one")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'
	@mkdir -p $(@D) && touch $@

$(MADE)/group-%: pyproject.toml $(MADE)/pip
	$(PIP) --group $*
	@touch $@

$(MADE)/ortlet: $(NATIVE) setup.py pyproject.toml full/pyproject.toml $(MADE)/pip
	@echo "Compiling ortlet's kernels, which takes about a minute"
	$(PIP) --editable . --editable ./full
	@touch $@

# --no-deps leaves out OpenVINO's telemetry package.
$(MADE)/openvino: $(MADE)/group-bench
	$(PIP) --no-deps openvino
	@touch $@
