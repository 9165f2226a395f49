# `make demo` and `make test` install what is missing. The other targets are their stages.
VENV ?= .venv
BUILD ?= build

BIN := $(abspath $(VENV))/bin
SITE := $(abspath $(BUILD))/site
INGOT := $(SITE)/ingot/bin/ingot
C_FAMILY = $(shell find $(wildcard benchmarks) contract examples include kernels runtime src tests tools -type f \
	\( -name '*.c' -o -name '*.cpp' -o -name '*.h' -o -name '*.hpp' \))

# Paths relative to the checkout let all clones share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
export ORT_DISABLE_TELEMETRY := 1
export OPENVINO_TELEMETRY_OPTOUT := 1
MAKEFLAGS += --no-print-directory

.PHONY: build configure setup demo test test-tools test-packages lint check-format tidy ruff mypy format \
	test-cpp test-python test-install bench bench-language bench-scenarios bench-kernels gpu-check test-windows dist clean \
	same-code test-differential test-large sanitized test-sanitized fuzz provider provider-windows provider-wheels \
	release-files

build: configure
	cmake --build $(BUILD) --parallel $(shell getconf _NPROCESSORS_ONLN)

configure: setup
	cmake -S . -B $(BUILD) -G Ninja -DCMAKE_BUILD_TYPE=Dev --log-level=WARNING \
		-DINGOT_ZIGLANG="$$($(BIN)/python -I -c 'import ziglang; print(ziglang.__path__[0])')"

setup:
	scripts/setup.sh build $(VENV)

provider: setup
	scripts/build-provider.sh linux $(BUILD)

provider-windows: provider
	scripts/build-provider.sh windows $(BUILD) $(BIN)/python

demo: build
	mkdir -p $(BUILD)/demo
	$(INGOT) compile examples/digits/digits.onnx -o $(BUILD)/demo/digits.dll
	$(INGOT) compile examples/digits/digits.onnx -o $(BUILD)/demo/digits.so
	$(INGOT) run $(BUILD)/demo/digits.so --input examples/digits/seven.png --top 3
	cmake -S examples/cpp -B $(BUILD)/demo/cpp -G Ninja --log-level=WARNING \
		-Dingot_DIR=$(SITE)/ingot/cmake -Ddigits_DIR=$(abspath $(BUILD))/demo
	cmake --build $(BUILD)/demo/cpp
	$(BUILD)/demo/cpp/classify examples/digits/seven.pgm

# The packages download while the compiler builds. A stage that fails does not hide those after it.
test: test-tools
	$(MAKE) -j2 build test-packages
	$(MAKE) -j1 --keep-going lint test-cpp demo test-install test-python

test-tools: setup
	scripts/setup.sh test-tools $(VENV)

test-packages: setup
	scripts/setup.sh test-packages $(VENV)

lint: check-format ruff mypy tidy

check-format:
	@echo clang-format-22 --dry-run --Werror ...
	@clang-format-22 --dry-run --Werror $(C_FAMILY)

format:
	@clang-format-22 -i $(C_FAMILY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

ruff:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

mypy:
	$(BIN)/mypy

tidy: build provider
	$(BIN)/python scripts/tidy.py $(BUILD)

test-cpp: build
	cmake --build $(BUILD) --target ingot_tests --parallel $(shell getconf _NPROCESSORS_ONLN)
	$(BUILD)/ingot_tests --gtest_brief=1

test-python: build provider provider-windows
	PATH="$(BIN):$$PATH" PYTHONPATH=$(SITE) $(BIN)/python -m pytest -q -n 2 --dist worksteal --durations 10 $(PYTEST_FLAGS)

test-install: setup
	scripts/check-install.sh $(BIN)/python

# BENCH_FLAGS takes the names of models, --threads and --rounds.
bench: build test-packages
	scripts/setup.sh bench-packages $(VENV)
	PYTHONPATH=$(SITE) $(BIN)/python benchmarks/compare.py $(BUILD)/bench $(BENCH_FLAGS) --chart docs/speed.svg

# pip compiles llama.cpp for this processor, which takes some minutes.
bench-language: build test-packages
	scripts/setup.sh bench-packages $(VENV)
	$(BIN)/python -m pip install --quiet llama-cpp-python==0.3.36
	PYTHONPATH=$(SITE) $(BIN)/python benchmarks/language.py $(BUILD)/bench-language $(BENCH_FLAGS)

bench-scenarios: bench
	PYTHONPATH=$(SITE) $(BIN)/python benchmarks/scenarios.py $(BUILD)/bench

bench-kernels: setup test-tools
	mkdir -p $(BUILD)
	clang++-22 -std=c++20 -O2 -march=native -mprefer-vector-width=512 -I. \
		-DINGOT_LANES=$$(grep -q avx512vl /proc/cpuinfo && echo 16 || (grep -q avx2 /proc/cpuinfo && echo 8 || echo 4)) \
		benchmarks/kernels.cpp kernels/matmul/*.cpp kernels/conv/*.cpp \
		-lbenchmark -pthread -o $(BUILD)/kernel_benchmarks
	$(BUILD)/kernel_benchmarks

# SAME_CODE_FLAGS takes --graphs.
BASE ?= HEAD
same-code: build test-tools test-packages
	rm -rf $(BUILD)/base && mkdir $(BUILD)/base && git archive $(BASE) | tar -x -C $(BUILD)/base
	$(MAKE) -C $(BUILD)/base build VENV=$(abspath $(VENV)) BUILD=build
	PYTHONPATH=$(SITE):tests/helpers $(BIN)/python scripts/same_code.py $(BUILD)/base/build/site/ingot/bin/ingot $(INGOT) \
		$(MODELS) $(SAME_CODE_FLAGS)

# A folder that checks and times the GPU code on a machine with a card. TARGET=windows-x64 makes it for Windows.
gpu-check: build test-packages
	PYTHONPATH=$(SITE) $(BIN)/python scripts/gpu_check/pack.py $(BUILD)/gpu-check $(if $(TARGET),--target $(TARGET))

test-windows: build test-tools test-packages
	rm -rf $(BUILD)/windows
	$(BIN)/python scripts/dist.py $(BUILD)/windows windows-x64
	INGOT_DIST=$(BUILD)/windows PYTHONPATH=$(SITE):tests/helpers $(BIN)/python -m pytest -q tests/windows

# docs/internals/testing.md describes the next five.
FIRST_SEED ?= 0
GRAPHS ?= 5000
FUZZ_SECONDS ?= 300
FUZZERS ?= model folder data symbols chat tokenizer
SANITIZED := $(abspath $(BUILD))/sanitized

test-differential: build test-tools test-packages
	PYTHONPATH=$(SITE):tests/helpers $(BIN)/python -m differential --first $(FIRST_SEED) --count $(GRAPHS) --cover \
		--save $(BUILD)/shrunk

test-large: build test-packages
	PYTHONPATH=$(SITE):tests/helpers $(BIN)/python -m pytest -q tests/large

sanitized: test-tools
	cmake -S . -B $(SANITIZED) -G Ninja -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_COMPILER=clang++-22 \
		--log-level=WARNING -DINGOT_ZIGLANG="$$($(BIN)/python -I -c 'import ziglang; print(ziglang.__path__[0])')"
	cmake --build $(SANITIZED) --parallel $(shell getconf _NPROCESSORS_ONLN)

test-sanitized: sanitized test-packages
	PYTHONPATH=$(SANITIZED)/site:tests/helpers $(BIN)/python -m differential --first $(FIRST_SEED) --count 300

# The corpus stays in the build folder, and grows from run to run.
fuzz: build sanitized test-packages
	PYTHONPATH=$(SITE):$(CURDIR)/tests/helpers $(BIN)/python tests/fuzz/seeds.py $(SANITIZED)/corpus
	for name in $(FUZZERS); do \
		$(SANITIZED)/$${name}_fuzzer $(SANITIZED)/corpus/$$name -max_total_time=$(FUZZ_SECONDS) -max_len=16384 \
			-timeout=60 -print_funcs=0 -artifact_prefix=$(SANITIZED)/$$name- || exit; \
	done

dist: setup
	$(BIN)/python -m pip install --quiet $$(grep '^scikit-build-core' requirements-dev.txt)
	$(BIN)/python scripts/dist.py dist $(PLATFORMS)

provider-wheels: setup
	$(BIN)/python -m pip install --quiet $$(grep '^scikit-build-core' requirements-dev.txt)
	$(BIN)/python scripts/dist.py --provider dist $(PLATFORMS)

# Once for each release, after its version is set.
release-files: build provider test-tools test-packages
	PYTHONPATH=$(SITE):$(CURDIR)/tests/helpers $(BIN)/python tests/releases/make_files.py tests/releases

clean:
	rm -rf $(BUILD) build-wheel
