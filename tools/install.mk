# What other programs build against, the installed tree, and the Debian package.

PREFIX ?= /usr/local

PUBLIC_HEADERS := $(shell grep -rl '^// Public header\.' src)
# With these, the build folder serves as a prefix too.
INTERFACE := $(PUBLIC_HEADERS:src/%=$(BUILD)/include/doppio/%) \
             $(BUILD)/include/doppio/cumatrix/config.h $(BUILD)/lib/pkgconfig/doppio.pc
EXAMPLES := $(patsubst docs/%.cc,$(BUILD)/%,$(wildcard docs/examples/*.cc))
# By kind, so that no corpus or work folder among them is installed.
RECIPES := $(wildcard $(foreach folder,egs egs/* egs/*/local,$(folder)/*.sh $(folder)/*.awk))
MANUAL := README.md CHANGELOG.md $(wildcard $(foreach kind,md png svg cc py,docs/*.$(kind) docs/*/*.$(kind)))
INSTALLED := $(PROGRAMS) $(NNET1_LINKS) $(INTERFACE) $(PLUGINS) $(call library_files,$(LIBRARIES)) \
             $(RECIPES) $(MANUAL)
STAGED := $(BUILD)/staged

# Outside the project, "base/log.h" is <doppio/base/log.h>: Kaldi has folders of the same names.
publish_header = @mkdir -p $(@D); sed -E 's,^(.include )"(.*)",\1<doppio/\2>,' $< >$@

$(BUILD)/include/doppio/%.h: src/%.h
	$(publish_header)

$(BUILD)/include/doppio/cumatrix/config.h: $(CONFIG_HEADER)
	$(publish_header)

$(BUILD)/lib/pkgconfig/doppio.pc: tools/package/doppio.pc.in src/base/version.h
	@mkdir -p $(@D); sed 's/@VERSION@/$(VERSION)/' $< >$@

# A part that is new to the list, such as the MPI library, has no source newer than the staged tree.
$(BUILD)/flags/INSTALLED: FORCE
	$(call update_file,$(INSTALLED))

$(STAGED): $(INSTALLED) $(BUILD)/flags/INSTALLED $(wildcard tools/package/*)
	$(call step,COPY,$@) tools/package/stage.sh $@ $(BUILD) $(INSTALLED)

.PHONY: install uninstall deb
# These reach the script as variables, so that the shell leaves their names alone.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)
install: $(STAGED)
	@tools/package/install.sh $(STAGED)

uninstall:
	@tools/package/install.sh

deb:
	@tools/install-packages.sh build mpi onnx deb
	@$(MAKE) $(STAGED)
	@tools/package/deb.sh $(STAGED) $(VERSION) $(BUILD)

# The examples are built as an outside program is, against the installation alone.
$(BUILD)/examples/%: docs/examples/%.cc $(INTERFACE) | $(STAGED)
	$(call step,CXX,$<) $(CXX) -std=c++20 -Wall -Wextra -Wno-missing-field-initializers $(LDFLAGS) $< \
	  $$(PKG_CONFIG_PATH=$(abspath $(STAGED))/lib/pkgconfig pkg-config --cflags --libs doppio) -o $@
