# The tests under sanitizers, and the fuzzer. Each is built in a folder of its own.

FUZZ_SECONDS ?= 300
FUZZ_CXX ?= $(lastword $(shell ls /usr/bin/clang++* | sort -V))
MEMORY_CHECKS := -fsanitize=address,undefined -fno-sanitize-recover=all
# These train real networks, which would take an hour. Their programs have tests of their own.
WHOLE_RECIPES := RecipeTest.*:WordsRecipeTest.*:LibriSpeechTest.*:LfMmiRecipeTest.*:WordTaggerTest.*
# Those that read, write or stop on other threads.
THREADED_TESTS := ThreadPoolTest.*:PipeTest.*:TableTest.*:*ForwardTest.*:TrainingInputTest.*:CheckpointTest.*
THREADED_TESTS := $(THREADED_TESTS):LatticeProgramsTest.*

# sanitized FOLDER FLAGS TARGETS ENVIRONMENT: builds and runs the tests. Under a sanitizer, GCC
# takes any std::optional for uninitialised.
sanitized = $(MAKE) BUILD=$(BUILD)/$(1) CUDA=0 MPI=0 LDFLAGS='$(2)' \
  CXXFLAGS='-O1 -g1 -Wno-maybe-uninitialized $(2)' $(3) && \
  KALDI_BIN=$${KALDI_BIN-$(abspath $(BUILD))/kaldi/bin} $(4) tools/run-tests.sh $(BUILD)/$(1)

.PHONY: sanitize sanitize-memory sanitize-threads fuzz
sanitize:
	@tools/install-packages.sh build test
	@$(MAKE) sanitize-memory
	@$(MAKE) sanitize-threads

sanitize-memory:
	@+$(call sanitized,asan,$(MEMORY_CHECKS),tests,GTEST_FILTER='-$(WHOLE_RECIPES)')

sanitize-threads:
	@+$(call sanitized,tsan,-fsanitize=thread,all \
	  $(addprefix $(BUILD)/tsan/tests/,base-test io-test cli-test hmm-test),TSAN_OPTIONS=halt_on_error=1 \
	  GTEST_FILTER='$(THREADED_TESTS)')

fuzz:
	@tools/install-packages.sh build fuzz
	@$(MAKE) $(BUILD)/fuzz/fuzzer
	tools/fuzz/run.sh $(BUILD)/fuzz/fuzzer $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# libFuzzer needs Clang. No parser runs an op, so the ordinary matrix library will do.
FUZZED := $(wildcard $(patsubst %,src/%/*.cc,base io ranks optimizer criterion nnet nnet/* \
                                             nnet/components/legacy convert/nnet3)) \
          $(addprefix src/hmm/,hmm-file.cc hmm-set.cc kaldi-hmms.cc kaldi-tree.cc lexicon.cc lexicon-file.cc \
                               ngram-model.cc transcripts.cc transition-model.cc) \
          $(addprefix src/fst/,lattice.cc lattice-file.cc numerator.cc symbol-file.cc) \
          $(addprefix src/decoder/,bayes-risk.cc best-paths.cc oracle.cc) \
          $(addprefix src/feat/,audio-decoder.cc audio-file.cc audio-stream.cc channel-mixer.cc wave.cc) \
          src/recogniser/align/typed-words.cc tests/fuzz/targets.cc tools/fuzz/fuzzer.cc

$(BUILD)/obj/fuzz/%.o: % | $(CONFIG_HEADER)
	$(call step,FUZZ,$<) $(FUZZ_CXX) -std=c++20 -w $(INCLUDES) -O1 -g1 $(MEMORY_CHECKS) \
	  -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(BUILD)/fuzz/fuzzer: $(FUZZED:%=$(BUILD)/obj/fuzz/%.o) | $(call library_files,cumatrix hmm)
	$(call step,LINK,$@) $(FUZZ_CXX) $(MEMORY_CHECKS) -fsanitize=fuzzer $^ -L$(BUILD)/lib \
	  -Wl,-rpath,'$$ORIGIN/../lib' -ldoppio-cumatrix -ldoppio-hmm $(core_LIBS) $(FEAT_LIBS) -lfmt -o $@
