# Every target hands over to Tools/build; Doc/building.md lists them.
# Variables such as CPYTHON=3.11 reach the driver through the environment.

srcdir := $(dir $(lastword $(MAKEFILE_LIST)))

COMMANDS := all unpatched update clean distclean \
	demo run bench bench-perfprof compat fuzz \
	test test-tools test-packages test-newest test-roots test-images \
	compare-suite \
	lint format \
	refresh check-patches \
	install altinstall package dist

.PHONY: $(COMMANDS)
.NOTPARALLEL:

$(COMMANDS):
	@sh $(srcdir)Tools/build/driver.sh $@
