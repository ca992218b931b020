# Builds everything into $(BUILD). docs/internals/building.md describes the targets and variables.

BUILD ?= build
CUDA_ARCH ?= 75 80 90a
CXXFLAGS ?= -O3
NVCCFLAGS ?= -O3

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

include tools/toolchain.mk
include tools/build.mk
include tools/install.mk
include tools/sanitize.mk

.PHONY: all tests demo test run-tests lint run-lint bench clean

all: $(PROGRAMS) $(PLUGINS) $(NNET1_LINKS) $(INTERFACE) $(STAGED)

tests: all $(EXAMPLES) $(TEST_PROGRAMS)

# These targets install what is missing first, so they look for libraries in a second make.
demo:
	@tools/install-packages.sh build demo
	@$(MAKE) all
	DOPPIO_BIN=$(BUILD)/bin egs/festvox-ru/run.sh --quick --fresh --work $(BUILD)/demo
	@tools/transcribe-example.sh $(BUILD)/bin $(BUILD)/demo/recogniser/dnn $(BUILD)/demo/data/test

test:
	@tools/install-packages.sh build mpi onnx test
	@tools/install-oracle.sh kaldi $(BUILD)
	@tools/install-oracle.sh onnxruntime $(BUILD)
	@tools/install-vosk.sh $(BUILD)
	@$(MAKE) tests
	@$(MAKE) run-tests

run-tests:
	@tools/run-tests.sh $(BUILD)

lint:
	@tools/install-packages.sh build mpi onnx test lint
	@$(MAKE) run-lint

run-lint: $(INTERFACE) $(PATHS_HEADER)
	@CUDA_ROOT='$(CUDA_ROOT)' tools/lint.sh $(BUILD) $(LANGUAGE) $(INCLUDES) $(MPI_INCLUDES) \
	  $(ONNX_CFLAGS)

bench: all
	tools/bench/run.sh $(BUILD)/bin $(BENCH)

clean:
	rm -rf $(BUILD)
