# make fuzz [FUZZ=csv] [SECONDS=600]
#
# Each test/fuzz/NAME.c is a libFuzzer target, linked with whatever it uses of ext/. Its seeds are
# in test/fuzz/NAME/ and its dictionary is test/fuzz/NAME.dict, if it has them. The corpus grows in
# build/fuzz/corpus/NAME, so a later run goes on from there.

FUZZ ?= $(basename $(notdir $(wildcard test/fuzz/*.c)))
SECONDS ?= 10
FUZZ_CFLAGS = -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

.PHONY: fuzz fuzz-run

fuzz:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang-$(CLANG_VERSION) \
	  CFLAGS='$(FUZZ_CFLAGS)' fuzz-run

fuzz-run: $(FUZZ:%=$(BUILD)/fuzz-%)
	@test/fuzz/run $(BUILD) $(SECONDS) $(FUZZ)

$(BUILD)/everything.a: $(SHARED_OBJECTS) $(WORKER_OBJECTS) $(HOST_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

.PRECIOUS: $(BUILD)/%.o
$(BUILD)/fuzz-%: $(BUILD)/test/fuzz/%.o $(BUILD)/everything.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--gc-sections $^ -lsqlite3 -lmd -lunistring -o $@
