# Tests of the product as others get it.

.PHONY: test-packages test-fresh

test-packages: all dist wheel npm
	@modules=$$(test/tools/npm-install test/packages/node) && \
	  NODE_MODULES=$$modules PYTHON='$(PYTHON)' $(RUN_TESTS) $(call test_files,test/packages)

test-fresh:
	@test/packages/fresh-root $(GCC_VERSION) $(MIRROR)
