# The rules for libraries, programs and tests. Sources are found by folder, so none is listed.

LIBRARIES := $(if $(filter 1,$(ONNX)),export) convert recogniser analysis nnet cumatrix hmm feat core

core_FOLDERS := base io ranks
core_LIBS := -lboost_program_options -lutf8proc -lz -ldl
feat_FOLDERS := feat
feat_USES := core
feat_LIBS := $(FEAT_LIBS)
hmm_FOLDERS := fst hmm decoder
hmm_USES := core
hmm_LIBS := -lfst
cumatrix_FOLDERS := profile cumatrix \
                    $(addprefix cumatrix/,runtime card ops cpu $(if $(filter 1,$(CUDA)),cuda,no-cuda))
cumatrix_USES := core
cumatrix_LIBS := -ldl $(CUDA_LIBS)
nnet_FOLDERS := optimizer criterion nnet nnet/* nnet/components/legacy train train/*
nnet_USES := hmm cumatrix core
analysis_FOLDERS := report bench
analysis_USES := nnet cumatrix core
recogniser_FOLDERS := recogniser recogniser/align
recogniser_USES := nnet hmm feat cumatrix core
convert_FOLDERS := convert/nnet3 convert/vosk
convert_USES := recogniser nnet hmm feat cumatrix core
export_FOLDERS := convert/onnx
export_USES := nnet cumatrix core
export_LIBS := $(ONNX_LIBS)
# No program links this one: the core loads it under a launcher.
mpi_FOLDERS := ranks/mpi
mpi_USES := core
mpi_LIBS := $(MPI_LIBS)

objects = $(patsubst %,$(BUILD)/obj/%.o,$(wildcard $(1:%=%/*.cc) $(1:%=%/*.cu)))
library_files = $(1:%=$(BUILD)/lib/libdoppio-%.so)

PLUGINS := $(if $(filter 1,$(MPI)),$(call library_files,mpi))
MAINS := $(filter-out $(if $(filter 1,$(ONNX)),,bin/nnet-to-onnx.cc),$(wildcard bin/*.cc))
PROGRAMS := $(MAINS:bin/%.cc=$(BUILD)/bin/%)
NNET1_NAMES := nnet-% rbm-% cmvn-to-nnet transf-to-nnet feat-to-post paste-post cuda-gpu-available
NNET1_LINKS := $(addprefix $(BUILD)/nnet1/,$(filter $(NNET1_NAMES),$(notdir $(PROGRAMS))))
TEST_PROGRAMS := $(patsubst tests/%/,$(BUILD)/tests/%-test, \
                   $(sort $(dir $(wildcard tests/*/*-test.cc))))
CONFIG_HEADER := $(BUILD)/include/cumatrix/config.h
PATHS_HEADER := $(BUILD)/include/cumatrix/library-paths.h
SOURCE_HEADER := $(BUILD)/include/standard.h
TEST_HEADER := $(BUILD)/include/precompiled.h

# Rewrites the target only if its text changes, so that only a real change rebuilds anything.
define update_file
	@mkdir -p $(@D)
	@printf '%s\n' $(1) | cmp -s - $@ || printf '%s\n' $(1) >$@
endef

.PHONY: FORCE
$(BUILD)/flags/CC $(BUILD)/flags/CU: $(BUILD)/flags/%: FORCE
	$(call update_file,'$(COMPILE_$*)')

$(CONFIG_HEADER): FORCE
	$(call update_file,'// Public header. Written by the build.' '#pragma once' \
	  'namespace doppio { inline constexpr bool kBuiltWithCuda = $(CUDA) == 1; }')

$(PATHS_HEADER): FORCE
	$(call update_file,'// Written by the build.' '#pragma once' \
	  'namespace doppio { inline constexpr char kBlasLibrary[] = "$(BLAS_LIBRARY)"; }' \
	  'namespace doppio { inline constexpr char kCudaRoot[] = "$(CUDA_ROOT)"; }')

# Prints one short line for a step, or the whole command under V=1.
step = @mkdir -p $(@D); $(if $(V),set -x;,printf '  %-4s %s\n' $(1) $(2);)

# A third of the compiler's time would go into the standard library's headers.
$(SOURCE_HEADER).gch: $(BUILD)/flags/CC | $(CONFIG_HEADER)
	@printf '#include <%s>\n' algorithm array atomic chrono cmath deque filesystem fmt/format.h \
	  functional map memory mutex optional random span string thread variant vector >$(SOURCE_HEADER)
	$(call step,CXX,$(SOURCE_HEADER)) $(COMPILE_CC) -x c++-header $(SOURCE_HEADER) -o $@

PRECOMPILED := -include $(SOURCE_HEADER)
$(BUILD)/obj/src/cumatrix/cpu/%.cc.o: private PRECOMPILED :=
$(BUILD)/obj/src/fst/openfst.cc.o: private PRECOMPILED :=

$(BUILD)/obj/%.cc.o: %.cc $(BUILD)/flags/CC | $(SOURCE_HEADER).gch
	$(call step,CXX,$<) $(COMPILE_CC) $(PRECOMPILED) -MMD -MP -c $< -o $@

$(addprefix $(BUILD)/obj/src/cumatrix/,cpu/blas-product.cc.o cuda/cuda-library.cc.o): $(PATHS_HEADER)
$(BUILD)/obj/src/cumatrix/cuda/%.cc.o: private COMPILE_CC += -isystem $(CUDA_ROOT)/include
$(BUILD)/obj/src/ranks/mpi/%.cc.o: private COMPILE_CC += $(MPI_INCLUDES)
$(BUILD)/obj/src/convert/onnx/onnx-graph.cc.o: private COMPILE_CC += $(ONNX_CFLAGS)

# OpenFst's headers are no valid C++20, and take twice as long to compile at -O3.
$(BUILD)/obj/src/fst/openfst.cc.o: private COMPILE_CC += -std=c++17 -O1

# GCC vectorises an op's loop only if it moves every test of an optional part out of it, and leaves
# the other tests as they are, to become masks. The tile kernels are vectorised by hand. GCC 12 limits
# a loop's size and the number of its tests; later ones limit the size of all its copies together.
UNSWITCHING := $(if $(filter 12 12.%,$(shell $(CXX) -dumpversion)), \
                 --param=max-unswitch-insns=1000 --param=max-unswitch-level=6, \
                 --param=max-unswitch-insns=10000)
LOOP_FLAGS := $(UNSWITCHING) --param=max-completely-peel-times=8 -fno-split-loops \
              -fno-thread-jumps -fno-tree-pre -fno-tree-sink
$(BUILD)/obj/src/cumatrix/cpu/%.cc.o: private COMPILE_CC += \
  $(if $(findstring tile-kernels,$@),-fno-unswitch-loops -fno-split-loops,$(LOOP_FLAGS))

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/flags/CU | $(CONFIG_HEADER)
	$(call step,NVCC,$<) $(COMPILE_CU) -MMD -MP -MF $(@:.o=.d) -c $< -o $@

# Tests spend their time in the libraries; their own code is built for a quick compile.
$(TEST_HEADER).gch: $(BUILD)/flags/CC | $(CONFIG_HEADER)
	@printf '#include <%s>\n' gmock/gmock.h filesystem fmt/format.h random >$(TEST_HEADER)
	$(call step,CXX,$(TEST_HEADER)) $(COMPILE_CC) -O0 -x c++-header $(TEST_HEADER) -o $@

$(BUILD)/obj/tests/%.cc.o: tests/%.cc $(TEST_HEADER).gch | $(CONFIG_HEADER)
	$(call step,CXX,$<) $(COMPILE_CC) -O0 -include $(TEST_HEADER) -MMD -MP -c $< -o $@

$(call library_files,$(LIBRARIES) mpi): $(BUILD)/lib/libdoppio-%.so: \
    $$(call objects,$$(addprefix src/,$$($$*_FOLDERS))) | $$(call library_files,$$($$*_USES))
	$(call step,LINK,$@) $(LINK) -shared -Wl,--no-undefined,-soname,$(@F).$(ABI) $^ \
	  $($*_USES:%=-ldoppio-%) $($*_LIBS) -lfmt -o $@.$(ABI)
	@ln -sf $(@F).$(ABI) $@

# --as-needed leaves each program with only the libraries that it calls.
link_program = $(call step,LINK,$@) $(LINK) $^ $(LIBRARIES:%=-ldoppio-%) -lfmt -o $@

$(BUILD)/bin/%: $(BUILD)/obj/bin/%.cc.o | $(call library_files,$(LIBRARIES))
	$(link_program)

$(BUILD)/nnet1/%: | $(BUILD)/bin/%
	@mkdir -p $(@D)
	@ln -sf ../bin/$* $@

$(BUILD)/tests/%-test: $$(call objects,tests/$$* tests/support) | $(call library_files,$(LIBRARIES))
	$(link_program) $(FEAT_LIBS) -lgmock_main -lgmock -lgtest

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
