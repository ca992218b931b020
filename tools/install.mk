# What other programs build against, the installed tree, and the Debian package.

PREFIX ?= /usr/local

PUBLIC_HEADERS := $(shell grep -rl '^// Public header\.' src)
# With these, the build folder serves as a prefix too.
INTERFACE := $(PUBLIC_HEADERS:src/%=$(BUILD)/include/doppio/%) \
             $(BUILD)/include/doppio/cumatrix/config.h $(BUILD)/lib/pkgconfig/doppio.pc
EXAMPLES := $(patsubst docs/%.cc,$(BUILD)/%,$(wildcard docs/examples/*.cc))
INSTALLED = $(PROGRAMS) $(NNET1_LINKS) $(INTERFACE) $(PLUGINS) $(call library_files,$(LIBRARIES))
STAGED := $(BUILD)/staged

# Outside the project, "base/log.h" is <doppio/base/log.h>: Kaldi has folders of the same names.
publish_header = @mkdir -p $(@D); sed -E 's,^(.include )"(.*)",\1<doppio/\2>,' $< >$@

$(BUILD)/include/doppio/%.h: src/%.h
	$(publish_header)

$(BUILD)/include/doppio/cumatrix/config.h: $(CONFIG_HEADER)
	$(publish_header)

$(BUILD)/lib/pkgconfig/doppio.pc: tools/package/doppio.pc.in src/base/version.h
	@mkdir -p $(@D); sed 's/@VERSION@/$(VERSION)/' $< >$@

# install_into FOLDER, which reaches the shell as a variable, so that any name will do.
install_into = tools/package/install.sh $(1) $(BUILD) $(INSTALLED:$(BUILD)/%=%)

.PHONY: install deb
install: export DESTINATION = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
install: $(INSTALLED)
	@$(call install_into,"$$DESTINATION")
	@echo "Installed doppio $(VERSION) in $$DESTINATION"

deb:
	@tools/install-packages.sh build mpi onnx deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr
	@tools/package/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

# The tests get an installation, against which the examples are built as an outside program is.
$(STAGED): $(INSTALLED) $(shell find tools/package egs -path 'egs/*/work' -prune -o -type f -print)
	@rm -rf $@
	@$(call install_into,$@)

$(BUILD)/examples/%: docs/examples/%.cc $(INTERFACE) | $(STAGED)
	$(call step,CXX,$<) $(CXX) -std=c++20 -Wall -Wextra -Wno-missing-field-initializers $(LDFLAGS) $< \
	  $$(PKG_CONFIG_PATH=$(abspath $(STAGED))/lib/pkgconfig pkg-config --cflags --libs doppio) -o $@
