# make demo: the four walk-throughs, each in a database of its own in memory.

WALK_THROUGHS = upload sort emr_wordcount talend_wordcount

.PHONY: demo

demo: all
	@for name in $(WALK_THROUGHS); do \
	  echo; sed -n '1s/^-- //p' sql/$$name.sql; echo "$$ sqlite3 < sql/$$name.sql"; \
	  sed 's|build/|$(BUILD)/|' sql/$$name.sql | \
	    MAPREDUCE_HOME='$(abspath $(BUILD))/home' sqlite3 -bail || exit; \
	done
